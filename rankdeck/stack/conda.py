"""Installs conda-forge packages: `python -m rankdeck.stack.conda [--no-deps] PREFIX SPEC`.

It runs as a process of its own, so that rattler's threads, event loop and CA variable stay out of its caller.
On failure it exits with 1 and prints the reason.
"""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any

import click
import rattler
import yaml

from rankdeck.stack.files import cache_folder

CHANNEL = "conda-forge"


def condarc() -> dict[str, Any]:
    """Returns the user's conda settings. Later files take precedence, as in conda."""
    places = ["/etc/conda/.condarc", "/etc/conda/condarc", "~/.config/conda/.condarc", "~/.conda/.condarc"]
    places += ["~/.condarc", "~/.mambarc", os.environ.get("CONDARC", "")]
    settings: dict[str, Any] = {}
    for place in filter(Path.is_file, [Path(place).expanduser() for place in places]):
        with place.open("rb") as file:
            settings |= yaml.safe_load(file) or {}
    for name in ("channel_alias", "ssl_verify"):
        if value := os.environ.get(f"CONDA_{name.upper()}"):
            settings[name] = value
    return settings


def channel(settings: dict[str, Any]) -> str:
    """Returns the URL or name of this user's conda-forge channel."""
    for listed in settings.get("channels") or []:
        if listed.rstrip("/").endswith(f"/{CHANNEL}"):
            return listed
    base = (settings.get("custom_channels") or {}).get(CHANNEL) or settings.get("channel_alias")
    return f"{base.rstrip('/')}/{CHANNEL}" if base else CHANNEL


async def install(prefix: Path, spec: str, no_deps: bool) -> None:
    settings = condarc()
    for bundle in (settings.get("ssl_verify"), os.environ.get("REQUESTS_CA_BUNDLE")):
        if isinstance(bundle, str) and Path(bundle).expanduser().is_file():
            os.environ["SSL_CERT_FILE"] = str(Path(bundle).expanduser())
            break
    client = rattler.Client.from_config(rattler.Config.load_from_default_locations("pixi"))
    cache = cache_folder() / "conda"
    records = await rattler.solve(
        [channel(settings)],
        [spec],
        gateway=rattler.Gateway(cache / "repodata", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    if no_deps:
        records = [record for record in records if rattler.MatchSpec(spec).matches(record)]
    await rattler.install(records, prefix, cache / "packages", client=client, show_progress=sys.stderr.isatty())


@click.command()
@click.option("--no-deps", is_flag=True)
@click.argument("prefix", type=Path)
@click.argument("spec")
def main(prefix: Path, spec: str, no_deps: bool) -> None:
    status = 0
    try:
        asyncio.run(install(prefix, spec, no_deps))
    except Exception as error:  # rattler's errors share no base class
        print(" ".join(str(error).split()), flush=True)
        status = 1
    os._exit(status)  # rattler's threads may still call into an interpreter that is shutting down


if __name__ == "__main__":
    main()
