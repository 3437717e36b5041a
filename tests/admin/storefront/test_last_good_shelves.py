"""A reader finds a copy of a shelf that is not the newest."""

from types import SimpleNamespace

import pytest

from admin.services.shelves import Shelves
from rankdeck.boards.shelves import ShelfCopy, ShelfLookup
from rankdeck.rules.shelves.definition import ShelfKey

NOW = 1000


def found(made_at, epoch, is_current):
    copy = ShelfCopy([], "daily", "default", made_at, as_of=made_at, epoch=epoch)
    return ShelfLookup(
        publisher_alive=True, is_known=True, is_current=is_current, keeps_up=False, copy=copy, details={}
    )


@pytest.mark.parametrize(("epoch", "as_of"), [("the same", NOW), ("another", None)])
def test_the_newer_copy_is_shown_and_is_stale_only_if_it_is_another_publishers(epoch, as_of):
    replies = iter([found(NOW, "the same", is_current=True), found(NOW - 2, epoch, is_current=False)])
    reader = SimpleNamespace(read=lambda views, now: [next(replies)])
    shelves = Shelves(reader, SimpleNamespace(clock=lambda: NOW), None)
    shelves.if_current([ShelfKey("home")])
    copy = shelves.get(ShelfKey("home")).copy
    assert (copy.made_at, copy.as_of) == (NOW, as_of)


@pytest.mark.parametrize(("age", "made_at"), [(10, NOW - 10), (3600, NOW)])
def test_a_reader_who_has_queued_takes_an_older_copy_unless_it_is_stale(age, made_at):
    old = found(NOW - age, "the same", is_current=False)._replace(keeps_up=True)
    replies = iter([old, found(NOW, "the same", is_current=True)])
    reader = SimpleNamespace(read=lambda views, now: [next(replies)])
    shelves = Shelves(reader, SimpleNamespace(clock=lambda: NOW), None)
    assert shelves.get(ShelfKey("home", ("Shoes", "")), waited=1).copy.made_at == made_at
