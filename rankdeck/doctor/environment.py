"""Checks of the settings themselves."""

import os
from difflib import get_close_matches

from dotenv import dotenv_values

from rankdeck.doctor.findings import Findings, ok, problem, warning
from rankdeck.errors import RankdeckError
from rankdeck.settings import PREFIX, Settings
from rankdeck.stores import Stores

MIN_TOKEN_LENGTH = 16


def check_names() -> Findings:
    """Finds misspelt variables. It works without valid settings, since a misspelling may be what broke them."""
    known = [name.upper() for name in Settings.model_fields]
    try:
        in_file = dotenv_values(".env")
    except (OSError, UnicodeDecodeError):  # loading the settings reports it
        in_file = {}
    for variable in sorted({*os.environ, *in_file}):
        prefix, _, name = variable.upper().partition("_")
        ours = f"{prefix}_" == PREFIX
        if (ours and name not in known) or (not ours and name in known and _closest(f"{prefix}_", [PREFIX], 0.8)):
            meant = _closest(name, known, 0.6)
            yield warning(
                f"{variable} is not a setting, so it has no effect",
                f"Rename it to {PREFIX}{meant}, if that was meant." if meant else "Remove it.",
            )


def _closest(word: str, candidates: list[str], cutoff: float) -> str | None:
    return next(iter(get_close_matches(word, candidates, 1, cutoff)), None)


def check_values(settings: Settings) -> Findings:
    yield ok("the settings are valid" + f", and the shop's zone is {settings.timezone}" * bool(settings.timezone))
    try:
        _ = Stores(settings).topic_readers
    except RankdeckError as error:
        yield problem(str(error), "No process starts until that is fixed.")
    for topic in sorted(settings.sources.keys() - set(settings.all_topics)):
        yield warning(f"{PREFIX}SOURCES names the topic {topic}, which is not read", f"Add it to {PREFIX}TOPICS.")
    for role in ("operator", "viewer", "ingest"):
        if 0 < len(getattr(settings, f"{role}_token") or "") < MIN_TOKEN_LENGTH:
            yield warning(
                f"{PREFIX}{role.upper()}_TOKEN is short enough to guess",
                f"Use {MIN_TOKEN_LENGTH} or more random characters, such as `openssl rand -hex 24` prints.",
            )
    if settings.mysql_url and not settings.operator_token:
        yield warning(
            f"{PREFIX}OPERATOR_TOKEN is not set, so each machine generates its own",
            "Set it to one value wherever the API runs.",
        )
