"""Parses a mysqldump file, gzipped or not, and extracts the ledger's tables."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from rankdeck.backup.tables import LEDGER_TABLES
from rankdeck.errors import RankdeckError
from rankdeck.ledger.mysql.definition import HEAD_TABLE

GZIP = b"\x1f\x8b"
OPENING = re.compile(rb"-- (MySQL|MariaDB) dump |/\*M?!999999")
ENDING = b"-- Dump completed"
ON_TABLE = re.compile(rb"(CREATE TABLE|INSERT INTO) `((?:[^`]|``)+)`")
HEAD_ROW = re.compile(rb"VALUES\s*\(1,(\d+),(?:'([\w/+-]+)')?")  # begins with id, schema_version, timezone
CHARACTER_SET = re.compile(rb"/\*!\d+ SET NAMES (\w+) \*/")
# Statements about the session, locks, replication, the database's name, views and the like.
SKIPPED = re.compile(rb"/\*|(SET|DROP|LOCK|UNLOCK|USE|CHANGE|ALTER DATABASE|CREATE DATABASE|COMMIT)\b", re.I)


class Statement(NamedTuple):
    verb: bytes
    table: str
    rest: bytes

    @property
    def creates(self) -> bool:
        return self.verb == b"CREATE TABLE"

    def renamed(self, prefix: str) -> bytes:
        return b"%s `%s`%s" % (self.verb, (prefix + self.table).encode(), self.rest)


class DumpFile:
    def __init__(self, path: Path) -> None:
        """Validates the whole file. Raises RankdeckError if it is not a dump, or is truncated or corrupt."""
        self.path = path
        self.character_set = "utf8mb4"
        self.tables: set[str] = set()
        if path.exists() and not path.is_file():
            raise self.unusable("a backup is read twice, so it must be an ordinary file")
        head = None
        for statement in self.statements():
            if statement.creates:
                if statement.table in self.tables:
                    raise self.unusable(f"it has two tables called {statement.table}; dump one database only")
                self.tables.add(statement.table)
            elif statement.table == HEAD_TABLE:
                head = HEAD_ROW.search(statement.rest)
        if not head:
            raise self.unusable("this dump holds no Rankdeck ledger")
        self.version = int(head[1])
        self.zone = head[2].decode() if head[2] else None

    def unusable(self, reason: str) -> RankdeckError:
        return RankdeckError(f"{self.path}: {reason}")

    def statements(self) -> Iterator[Statement]:
        """Yields the statements that create and fill the ledger's tables."""
        created = None
        for number, text in self._all_statements():
            if found := ON_TABLE.match(text):
                if found[1] == b"CREATE TABLE":
                    created = found[2]
                elif found[2] != created:
                    raise self.unusable(f"the file is damaged: line {number} has rows without their table")
                if (table := found[2].decode(errors="replace")) in LEDGER_TABLES:
                    yield Statement(found[1], table, text[found.end() :])
            elif found := CHARACTER_SET.match(text):
                self.character_set = found[1].decode()
            elif not SKIPPED.match(text):
                raise self.unusable(f"the file is damaged: line {number} is not as mysqldump writes it")

    def _all_statements(self) -> Iterator[tuple[int, bytes]]:
        """Yields each statement and its line number. Newlines in values are escaped, so a final `;` ends one."""
        parts: list[bytes] = []
        in_routine = ended = False
        for number, line in enumerate(self._lines(), 1):
            if line.startswith(b"DELIMITER "):
                in_routine = line.split()[1:] != [b";"]
            elif in_routine or line.isspace():
                continue
            elif line.startswith(b"--"):
                ended = line.startswith(ENDING) and line.endswith(b"\n")
            else:
                ended = False
                parts.append(line)
                if line.rstrip().endswith(b";"):
                    yield number - len(parts) + 1, b"".join(parts)
                    parts.clear()
        if parts or not ended:
            raise self.unusable("the file is cut off: it lacks the line with which mysqldump ends")

    def _lines(self) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as stored:
                contents: IO[bytes] | gzip.GzipFile
                contents = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(GZIP) else stored
                if not OPENING.match(contents.read(100)):
                    raise self.unusable("this is not a file of `rankdeck backup` or of mysqldump")
                contents.seek(0)
                yield from contents
        except EOFError:
            raise self.unusable("the file is cut off") from None
        except (zlib.error, gzip.BadGzipFile) as error:
            raise self.unusable(f"the file is damaged ({error})") from None
        except OSError as error:
            raise self.unusable(error.strerror or str(error)) from None
