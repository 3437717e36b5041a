"""Compressed values in the ledger. Each starts with its format number, so that no format is read as another."""

import zstandard

from rankdeck.errors import StoreDown

ZSTD_MARK = 0x28  # format 1 is a bare zstd frame, and no other format may have this number


def seal(format_number: int, payload: bytes) -> bytes:
    return bytes([format_number]) + zstandard.compress(payload, 1)


def unseal(blob: bytes, newest_format: int) -> tuple[int, bytes]:
    """Returns a blob's format number and its payload."""
    if blob[0] == ZSTD_MARK:
        return 1, zstandard.decompress(blob)
    if blob[0] > newest_format:
        raise StoreDown("the ledger holds what a newer Rankdeck wrote: upgrade this one")
    return blob[0], zstandard.decompress(blob[1:])
