"""Finds a source by its name or path."""

from collections.abc import Mapping
from pathlib import Path

from rankdeck.errors import RankdeckError
from rankdeck.sources.definition import BadSource, Source

FOLDER = Path(__file__).with_name("built_in")
BUILT_IN = tuple(sorted(path.stem for path in FOLDER.glob("*.toml")))
MAX_FILE_BYTES = 32 << 10


def known_sources(configured: Mapping[str, str]) -> dict[str, Path]:
    """Returns the built-in sources and the files in RANKDECK_SOURCES by name. `/etc/orders.toml` is `orders`."""
    own: dict[str, Path] = {}
    for path in (Path(source).expanduser() for source in configured.values() if is_path(source)):
        if own.setdefault(path.stem, path) != path:
            raise RankdeckError(f"RANKDECK_SOURCES: {path} and {own[path.stem]} would both be {path.stem}: rename one")
    return {name: FOLDER / f"{name}.toml" for name in BUILT_IN} | own


def is_path(source: str) -> bool:
    return "/" in source or source.endswith(".toml")


def load_source(source: str, configured: Mapping[str, str] | None = None) -> Source:
    """Loads a source by name or path. `configured` is RANKDECK_SOURCES."""
    known = known_sources(configured or {})
    if not is_path(source) and source not in known:
        raise RankdeckError(f"there is no source {source!r}: use {', '.join(known)}, or the path of a .toml file")
    path = Path(source).expanduser() if is_path(source) else known[source]
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise BadSource(f"it is over {MAX_FILE_BYTES >> 10} KiB")
        return Source(path.stem, content.decode("utf-8-sig"))
    except OSError as error:
        raise RankdeckError(f"cannot read the source {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise RankdeckError(f"the source {path} is not in UTF-8") from None
    except BadSource as error:
        raise RankdeckError(f"the source {path} can't be used: {error}") from None
