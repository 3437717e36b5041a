"""Serves the table in `names.py`. A target is imported only when a program asks for it."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from operator import attrgetter
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from rankdeck.compat.names import GONE, KEYWORDS, MEMBERS, MOVED, RENAMED

_unpatched: dict[tuple[ModuleType, str], Any] = {}


def _home(module: str, name: str) -> tuple[ModuleType, str]:
    """Where a released module's name now is."""
    if target := RENAMED.get(module, {}).get(name):
        path, _, new_name = target.partition(":")
        return import_module(path), new_name
    if not name.startswith("__"):
        for successor in map(import_module, (GONE | MOVED).get(module, ())):
            if name in vars(successor):
                return successor, name
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


class _GoneModule(ModuleType):
    """Reads and writes go through, so that patching a limit still takes effect."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            found = [
                *RENAMED.get(self.__name__, ()),
                *(n for new in GONE[self.__name__] for n in dir(import_module(new))),
            ]
            return [each for each in found if not each.startswith("_")]
        return getattr(*_home(self.__name__, name))

    def __setattr__(self, name: str, value: Any) -> None:
        try:
            home = _home(self.__name__, name)
        except AttributeError:
            super().__setattr__(name, value)
        else:
            _unpatched.setdefault(home, getattr(*home))
            setattr(*home, value)

    def __delattr__(self, name: str) -> None:
        """Which is how a patch of an attribute that a module does not itself hold is undone."""
        if name in vars(self):
            super().__delattr__(name)
        elif (home := _home(self.__name__, name)) in _unpatched:
            setattr(*home, _unpatched.pop(home))


class _Member:
    """An attribute of a class: a path from the instance, or `module:function` for an adapter."""

    def __init__(self, target: str) -> None:
        self.target = target

    def __get__(self, instance: Any, owner: type) -> Any:
        if ":" in self.target:
            return resolve_name(self.target).__get__(instance, owner)
        return getattr(owner, self.target, self) if instance is None else attrgetter(self.target)(instance)

    def __set__(self, instance: Any, value: Any) -> None:
        path, _, name = self.target.rpartition(".")
        setattr(attrgetter(path)(instance) if path else instance, name, value)


def _taking(function: Callable[..., Any], keywords: dict[str, str]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **{keywords.get(name, name): value for name, value in options.items()})

    return call


def _dress(module: ModuleType) -> None:
    name = module.__name__
    if name in MOVED or name in RENAMED:
        vars(module)["__getattr__"] = lambda wanted: getattr(*_home(name, wanted))
    for class_name, members in MEMBERS.get(name, {}).items():
        for old, target in members.items():
            setattr(getattr(module, class_name), old, _Member(target))
    for path, keywords in KEYWORDS.get(name, {}).items():
        class_name, _, function = path.rpartition(".")
        owner = getattr(module, class_name) if class_name else module
        setattr(owner, function, _taking(getattr(owner, function), keywords))


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name in GONE:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if not any(name in table for table in (MOVED, RENAMED, MEMBERS, KEYWORDS)):
            return None
        spec: Any = PathFinder.find_spec(name, path)
        run = spec.loader.exec_module

        def run_and_dress(module: ModuleType) -> None:
            run(module)
            _dress(module)

        spec.loader.exec_module = run_and_dress
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _GoneModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """It has no contents of its own."""


def install() -> None:
    sys.meta_path.insert(0, _Finder())
