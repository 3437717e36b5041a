"""The manual keeps up with the code."""

import re

import click

from loadtest.installation import CHECKOUT
from rankdeck.__main__ import rankdeck

PAGES = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*/*.md")]
PACKAGES = ("rankdeck", "admin", "console", "workers", "loadtest", "tests")


def test_the_runbook_has_an_entry_for_each_problem():
    source = "".join(
        path.read_text() for top in ("rankdeck", "admin", "workers") for path in (CHECKOUT / top).rglob("*.py")
    )
    codes = set(re.findall(r'Problem\(\s*"([a-z-]+)"', source)) | set(re.findall(r'"(mysql-[a-z-]+)": "', source))
    runbook = (CHECKOUT / "docs/guides/runbook.md").read_text()
    assert len(codes) > 15 and [code for code in codes if f"`{code}`" not in runbook] == []


def test_every_link_within_the_manual_resolves():
    def anchors(page):
        return {
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall("^#+ (.*)", page.read_text(), re.M)
        }

    broken = []
    for page in [*PAGES, CHECKOUT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = (CHECKOUT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(CHECKOUT)})" not in readme] == []


def test_the_commands_page_names_every_command():
    def names(group, *path):
        for name in group.list_commands(click.Context(group)):
            command = group.get_command(click.Context(group), name)
            yield from names(command, *path, name) if isinstance(command, click.Group) else [" ".join([*path, name])]

    page, commands = (CHECKOUT / "docs/reference/commands.md").read_text(), list(names(rankdeck))
    assert len(commands) > 50
    assert [name for name in commands if not re.search(rf"(`|rankdeck ){name}\b", page)] == []


def test_every_source_path_in_the_manual_exists():
    pattern = rf"(?<![\w/.-])(?:{'|'.join(PACKAGES)})/[\w/]+(?:\.\w+)?"
    paths = {path for page in PAGES for path in re.findall(pattern, page.read_text())}
    assert len(paths) > 50
    assert sorted(path for path in paths if not (CHECKOUT / path).exists()) == []


def test_a_name_that_the_manual_places_in_a_file_is_defined_there():
    pattern = r"`([\w.]+)`,?\s+(?:in\s+|\()`([\w/]+\.py)`"
    pairs = [pair for page in PAGES for pair in re.findall(pattern, page.read_text())]

    def is_defined(name, path):
        return re.search(rf"(def|class) {name}\b|^{name}\b", (CHECKOUT / path).read_text(), re.M)

    assert len(pairs) > 20
    assert [(name, path) for name, path in pairs if not all(is_defined(part, path) for part in name.split("."))] == []


def test_the_architecture_page_s_package_listings_exist():
    listings = (CHECKOUT / "docs/internals/architecture.md").read_text().split("## Packages")[1].split("```")[1]
    paths = []
    for listing in listings.strip().split("\n\n"):
        package, *layers = (line.strip().split("  ")[0] for line in listing.splitlines())
        paths += [package + name for layer in layers for name in layer.split()]
    assert len(paths) > 30
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []
