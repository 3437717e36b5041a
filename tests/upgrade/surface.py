"""Lists the public functions, classes, methods and arguments of the installed Rankdeck, one a line.

Run with a release's own Python, it writes that release's `names.txt`.
"""

import inspect
import pkgutil
from importlib import import_module


def _line(path, member):
    try:
        parameters = inspect.signature(member).parameters.values() if callable(member) else ()
    except ValueError:
        parameters = ()
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    return " ".join([path, *(name for name in named if name not in ("self", "cls"))])


def surface():
    for top in ("rankdeck", "admin", "console", "workers"):
        for found in pkgutil.walk_packages(import_module(top).__path__, f"{top}."):
            for name, member in vars(import_module(found.name)).items():
                is_code = inspect.isclass(member) or inspect.isfunction(member)
                if name[0] != "_" and is_code and member.__module__ == found.name:
                    yield _line(f"{found.name}:{name}", member)
                    for inner, value in vars(member).items() if inspect.isclass(member) else ():
                        is_method = inspect.isfunction(value) or isinstance(
                            value, property | classmethod | staticmethod
                        )
                        if inner[0] != "_" and is_method:
                            yield _line(f"{found.name}:{name}.{inner}", getattr(member, inner))


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
