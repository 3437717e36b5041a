"""The flags that both importers take, and what they mean for reading."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from rankdeck.errors import RankdeckError
from rankdeck.rules import vocabulary
from rankdeck.settings import Settings
from workers.importing.cells.numbers import MARK_NAMES
from workers.importing.formats.input_file import UNDECODED
from workers.importing.mapping.columns import Columns, Schema, name_key
from workers.importing.mapping.filters import RowFilter
from workers.importing.rows.files import ReadOptions

MARKS = {name: mark for mark, name in MARK_NAMES.items()}
SHARED = [
    click.argument("files", metavar="FILE...", nargs=-1, required=True),
    click.option(
        "--column", "columns", metavar="FIELD=COLUMN", multiple=True, help="A field's column: name or number."
    ),
    click.option("--no-header", is_flag=True, help="The first row is data; columns are numbered from 1."),
    click.option("--set", "constants", metavar="FIELD=VALUE", multiple=True, help="A value for every row."),
    click.option(
        "--source",
        metavar="NAME",
        help="shopify, woocommerce, google, magento, segment, ..., or the path of a source's file.",
    ),
    click.option(
        "--where", metavar="COLUMN=VALUE", multiple=True, help="Take only such rows; COLUMN!=VALUE leaves them out."
    ),
    click.option("--date-format", metavar="FORMAT", help="DMY, MDY, YMD or a pattern such as '%d/%m/%Y %H:%M'."),
    click.option("--locale", metavar="CODE", help="The language of months' names in dates: pt, de, fr, ..."),
    click.option("--decimal", type=click.Choice(list(MARKS)), help="The decimal mark, for numbers such as 1.234."),
    click.option("--encoding", metavar="NAME", help="For a file not in UTF-8: cp949, cp1252, utf-16, ..."),
    click.option("--sheet", metavar="NAME", help="The sheet to read, where several would do."),
    click.option("--rejects", metavar="FILE", help="List every rejected row in this file."),
    click.option("--dry-run", is_flag=True, help="Report what would happen, and write nothing."),
    click.option("--json", "as_json", is_flag=True, help="Print the counts as JSON, and all else on standard error."),
]


def shared_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    for flag in reversed(SHARED):
        command = flag(command)
    return command


@dataclass
class Flags:
    files: tuple[str, ...]
    columns: tuple[str, ...]
    no_header: bool
    constants: tuple[str, ...]
    date_format: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None
    dry_run: bool
    as_json: bool
    source: str | None = None
    where: tuple[str, ...] = ()
    rejects: str | None = None
    locale: str | None = None

    def __post_init__(self) -> None:
        if self.files.count("-") > 1:
            raise RankdeckError("standard input (-) can be read only once")
        if self.rejects and any(_is_same_file(self.rejects, name) for name in self.files):
            raise RankdeckError(f"--rejects {self.rejects} would overwrite a file that is being imported")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise RankdeckError(f"--encoding {self.encoding}: unknown; try cp949, cp1252 or utf-16") from None

    def reading(self, schema: Schema, settings: Settings) -> ReadOptions:
        chosen, constants = _by_field("--column", self.columns, schema), _by_field("--set", self.constants, schema)
        for field, value in constants.items():
            if field in chosen:
                raise RankdeckError(f"{field} has both --column and --set: drop one")
            if field in ("eventId", "orderedProducts"):
                raise RankdeckError(f"--set {field}: this field can't be the same in every row")
            if not value:
                raise RankdeckError(f"--set {field}= has no value; to leave the field out, use --column {field}=")
        columns = Columns(schema, chosen, constants, {} if schema.read_as else settings.fields)
        mark, row_filter = MARKS.get(self.decimal or ""), RowFilter(self.where)
        has_header = not self.no_header
        return ReadOptions(
            columns, settings.zone, has_header, self.date_format, mark, self.sheet, row_filter, locale=self.locale
        )

    @property
    def maps(self) -> bool:
        """Whether the user has given a column mapping."""
        return bool(self.columns or self.constants or self.no_header)


def _is_same_file(one: str, other: str) -> bool:
    try:
        return Path(one).samefile(other)
    except (OSError, ValueError):
        return False


def _pair(flag: str, argument: str) -> tuple[str, str]:
    name, equals, value = argument.partition("=")
    if not name.strip() or not equals or UNDECODED.search(argument):
        raise RankdeckError(f"{flag} takes NAME=VALUE: {argument!r}")
    return name.strip(), value.strip()


def _by_field(flag: str, arguments: tuple[str, ...], schema: Schema) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value in (_pair(flag, argument) for argument in arguments):
        field = name if name in schema.fields else schema.names.get(name_key(name))
        if field is None:
            raise RankdeckError(f"{flag} {name}={value}: before the = comes a field: {', '.join(schema.fields)}")
        if found.setdefault(field, value) != value:
            raise RankdeckError(f"{flag} gives {field} twice: drop one")
    return found


def type_names(arguments: tuple[str, ...]) -> dict[str, str]:
    kinds = [*vocabulary.KINDS, vocabulary.IGNORE]
    names = {name: kind.lower() for name, kind in (_pair("--type", argument) for argument in arguments)}
    for name, kind in names.items():
        if kind not in kinds:
            raise RankdeckError(f"--type {name}={kind}: after the = comes a kind: {', '.join(kinds)}")
    return names
