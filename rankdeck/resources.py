"""Locates data files, which are at the root of a checkout but inside the package in a wheel."""

from pathlib import Path


def resource(name: str) -> Path:
    packaged = Path(__file__).with_name(name)
    return packaged if packaged.exists() else packaged.parent.parent / name
