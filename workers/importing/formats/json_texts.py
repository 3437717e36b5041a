"""The text of each message in a file of JSON: one a line, the items of an array, or indented objects."""

import json
import re
from collections.abc import Iterator
from typing import Protocol

from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import MAX_DEPTH, MAX_MESSAGE_BYTES
from workers.importing.formats.input_file import LINE_ENDS, InputFile

MAX_ITEM_LENGTH = 4 * MAX_MESSAGE_BYTES  # an oversized item up to this length can be skipped
PADDING = re.compile(r"[ \t\r\n\ufeff]*")


class JsonTexts(Protocol):
    description: str
    unit: str  # what error messages call an item

    def texts(self) -> Iterator[tuple[int, bytes | Rejected]]: ...

    def is_cut_off(self, text: bytes) -> bool:
        """Returns whether truncation explains why a message is not JSON."""


class Lines:
    description, unit = "JSON Lines", "line"

    def __init__(self, source: InputFile) -> None:
        self.source = source

    def texts(self) -> Iterator[tuple[int, bytes | Rejected]]:
        for line, text in enumerate(self.source.lines(), 1):
            if text and not text.isspace():
                yield line, text.encode(errors="surrogateescape")

    def is_cut_off(self, text: bytes) -> bool:
        return not text[-1:].decode(errors="replace").endswith(LINE_ENDS)


class ArrayItems:
    """Streams a JSON array. A syntax error in the array refuses the file, since later items can't be found."""

    description, unit = "a JSON array", "item"

    def __init__(self, source: InputFile) -> None:
        self.source = source

    def is_cut_off(self, text: bytes) -> bool:
        return False

    def texts(self) -> Iterator[tuple[int, bytes | Rejected]]:
        window, number = _Window(self.source), 0
        while window.takes("["):  # files that were joined have several
            while not window.takes("]"):
                number += 1
                try:
                    yield number, window.item().encode()
                except ValueError as fault:
                    raise self.source.unusable(f"item {number} of the JSON array {fault}") from None
                if not window.takes(",") and window.upcoming() not in ("]", ""):
                    raise self.source.unusable(f"a comma is missing after item {number} of the JSON array")
        if window.upcoming():
            raise self.source.unusable(f"something follows the end of the JSON array, after item {number}")


class IndentedObjects(ArrayItems):
    """Streams concatenated JSON objects, as a browser or `jq` prints them."""

    description = "indented JSON"

    def texts(self) -> Iterator[tuple[int, bytes | Rejected]]:
        window, number = _Window(self.source), 0
        while window.upcoming():
            number += 1
            try:
                yield number, window.item().encode()
            except ValueError as fault:
                raise self.source.unusable(f"item {number} {fault}") from None


class _Window:
    def __init__(self, source: InputFile) -> None:
        self._pieces, self._text, self._place = source.text_pieces(), "", 0
        self._scan = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode  # only its end is wanted

    def _widen(self) -> bool:
        if piece := next(self._pieces, ""):
            self._text, self._place = self._text[self._place :] + piece, 0
        return bool(piece)

    def upcoming(self) -> str:
        """Returns the next character that is not white space, or an empty string at the end."""
        while True:
            self._place = PADDING.match(self._text, self._place).end()  # type: ignore[union-attr]
            if self._place < len(self._text) or not self._widen():
                return self._text[self._place : self._place + 1]

    def takes(self, mark: str) -> bool:
        found = self.upcoming() == mark
        self._place += found
        return found

    def item(self) -> str:
        """Returns the next value's text. Raises ValueError, whose message completes a sentence about the item."""
        while True:
            try:
                _, end = self._scan(self._text, self._place)
            except RecursionError:
                raise ValueError(f"is nested over {MAX_DEPTH} deep") from None
            except json.JSONDecodeError as error:
                if len(self._text) - self._place > MAX_ITEM_LENGTH:
                    raise ValueError(f"is over 1 MiB, or is not JSON ({error.msg})") from None
                if not self._widen():
                    raise ValueError(f"is cut off, or is not JSON ({error.msg})") from None
                continue
            if end < len(self._text) or not self._widen():  # a number may continue in the next chunk
                start, self._place = self._place, end
                return self._text[start:end]
