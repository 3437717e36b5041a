"""The manual keeps up with the code."""

import re

import click

from loadtest.installation import CHECKOUT
from rankdeck.__main__ import rankdeck

PAGES = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*/*.md")]


def test_the_runbook_has_an_entry_for_each_problem():
    source = "".join(
        path.read_text() for top in ("rankdeck", "admin", "workers") for path in (CHECKOUT / top).rglob("*.py")
    )
    codes = set(re.findall(r'Problem\(\s*"([a-z-]+)"', source)) | set(re.findall(r'"(mysql-[a-z-]+)": "', source))
    runbook = (CHECKOUT / "docs/guides/runbook.md").read_text()
    assert len(codes) > 15 and [code for code in codes if f"`{code}`" not in runbook] == []


def test_every_link_within_the_manual_leads_somewhere():
    def anchors(page):
        return {
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall("^#+ (.*)", page.read_text(), re.M)
        }

    broken = []
    for page in PAGES:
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
