"""Blocked users, whose events are ignored."""

from hashlib import blake2b

from rankdeck.errors import RankdeckError
from rankdeck.ledger.dedupe import seen_ids
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import BlockedUser, Head
from rankdeck.ledger.mysql.stamps import StampedCache, new_stamp
from rankdeck.ledger.ops import audit
from rankdeck.rules.parsing.user_ids import short_user

MAX_BLOCKS = 100_000


class TooMany(RankdeckError):
    pass


class _Blocked(frozenset[str]):
    """A set of shortened user ids whose membership test also accepts full ids."""

    def __contains__(self, user: object) -> bool:
        return isinstance(user, str) and super().__contains__(short_user(user))


_cache = StampedCache(
    lambda ledger: _Blocked(user for (user,) in ledger.execute_sql("SELECT user_id FROM blocked_user"))
)


def _key(user: str) -> bytes:
    return blake2b(short_user(user).encode(), digest_size=16).digest()


def audit_target(user: str) -> str:
    return f"user {short_user(user)}"[:255]


def users(ledger: Ledger, head: Head) -> frozenset[str]:
    """Returns the blocked users. Call it in a snapshot or under the ledger's lock, with the head read there."""
    return _cache.get(ledger, head.blocks_stamp)


def get(ledger: Ledger, user: str) -> BlockedUser | None:
    return BlockedUser.select().where(BlockedUser.user_key == _key(user)).first(ledger)


def block(ledger: Ledger, user: str, actor: str) -> BlockedUser:
    user = short_user(user)
    with ledger.change():
        if blocked := get(ledger, user):
            return blocked
        if BlockedUser.select().count(ledger) >= MAX_BLOCKS:
            raise TooMany(f"{MAX_BLOCKS:,} users are blocked, which is the limit: unblock some first")
        row = {"user_key": _key(user), "user_id": user, "blocked_at": ledger.clock(), "blocked_by": actor}
        ledger.defer(BlockedUser.insert(**row))
        audit.note(ledger, actor, "block", audit_target(user), after={"userId": user})
        note_change(ledger)
    return BlockedUser(**row)


def unblock(ledger: Ledger, user: str, actor: str) -> bool:
    """Unblocks a user. Returns False if they were not blocked."""
    with ledger.change():
        if found := BlockedUser.delete().where(BlockedUser.user_key == _key(user)).execute(ledger):
            audit.note(ledger, actor, "unblock", audit_target(user), before={"userId": short_user(user)})
            note_change(ledger)
    return bool(found)


def note_change(ledger: Ledger) -> None:
    """Invalidates every process's cached blocks and erasures, and the plans that used them."""
    head = ledger.locked_head
    head.blocks_stamp = new_stamp(ledger)
    ledger.defer(Head.update(blocks_stamp=head.blocks_stamp))
    seen_ids.note_change(ledger)
