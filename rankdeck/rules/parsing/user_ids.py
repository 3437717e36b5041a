"""An event's user id may be as long as its message. Blocks and suspects hold the long ones in a short form."""

from hashlib import blake2b

MAX_UNSHORTENED = 1000  # characters
SHOWN = 40


def short_user(user: str) -> str:
    """Returns the id, shortened if it is long. Idempotent. The result is stored, so it must never change."""
    if len(user) <= MAX_UNSHORTENED:
        return user
    return f"{user[:SHOWN]}~{blake2b(user.encode(), digest_size=16).hexdigest()}"


def is_user(user: str | None, wanted: str) -> bool:
    """Returns whether two ids name one user. Either may be in its short form."""
    return user == wanted or (user is not None and short_user(user) == short_user(wanted))
