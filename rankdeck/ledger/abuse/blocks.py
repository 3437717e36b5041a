"""Users whose events are ignored."""

from hashlib import blake2b
from weakref import WeakKeyDictionary

from rankdeck.errors import RankdeckError
from rankdeck.ledger.dedupe import seen_ids
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import BlockedUser, Head
from rankdeck.ledger.ops import audit
from rankdeck.rules.parsing.user_ids import short_user

MAX_BLOCKS = 100_000

_known: WeakKeyDictionary[Ledger, tuple[int, frozenset[str]]] = WeakKeyDictionary()


class TooMany(RankdeckError):
    pass


class _Blocked(frozenset[str]):
    """Of short forms, among which it also finds whole ids."""

    def __contains__(self, user: object) -> bool:
        return isinstance(user, str) and super().__contains__(short_user(user))


def _key(user: str) -> bytes:
    return blake2b(short_user(user).encode(), digest_size=16).digest()


def audit_target(user: str) -> str:
    return f"user {short_user(user)}"[:255]


def users(ledger: Ledger, head: Head) -> frozenset[str]:
    """Call in a snapshot or under the ledger's lock, with its head."""
    stamp, blocked = _known.get(ledger, (0, frozenset()))
    if stamp != head.blocks_stamp:
        blocked = _Blocked(user for (user,) in ledger.execute_sql("SELECT user_id FROM blocked_user"))
        _known[ledger] = head.blocks_stamp, blocked
    return blocked


def get(ledger: Ledger, user: str) -> BlockedUser | None:
    return BlockedUser.select().where(BlockedUser.user_key == _key(user)).first(ledger)


def block(ledger: Ledger, user: str, actor: str) -> BlockedUser:
    user = short_user(user)
    with ledger.change() as head:
        if blocked := get(ledger, user):
            return blocked
        if BlockedUser.select().count(ledger) >= MAX_BLOCKS:
            raise TooMany(f"{MAX_BLOCKS:,} users are blocked, which is the limit: unblock some first")
        row = {"user_key": _key(user), "user_id": user, "blocked_at": ledger.clock(), "blocked_by": actor}
        ledger.defer(BlockedUser.insert(**row))
        audit.note(ledger, actor, "block", audit_target(user), after={"userId": user})
        _note_change(ledger, head)
    return BlockedUser(**row)


def unblock(ledger: Ledger, user: str, actor: str) -> bool:
    """False if they were not blocked."""
    with ledger.change() as head:
        if found := BlockedUser.delete().where(BlockedUser.user_key == _key(user)).execute(ledger):
            audit.note(ledger, actor, "unblock", audit_target(user), before={"userId": short_user(user)})
            _note_change(ledger, head)
    return bool(found)


def _note_change(ledger: Ledger, head: Head) -> None:
    head.blocks_stamp = ledger.host.random.getrandbits(62) + 1  # a count could come again after a restored backup
    ledger.defer(Head.update(blocks_stamp=head.blocks_stamp))
    seen_ids.note_change(ledger, head)
