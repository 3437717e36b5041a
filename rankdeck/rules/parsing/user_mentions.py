"""Finds and removes a user's id outside an event's user field."""

import json
import re
from collections.abc import Mapping

USER_FIELDS = ("userId", "anonymousId", "sessionId")
# Ours, and those of the named sources, in any spelling.
_NAMES = r"(?:user|member|anonymous|session|customer|user[ _-]?pseudo)[ _-]?id"
_QUOTE = r"""\\*["']"""  # of JSON, or of JSON inside a JSON string
_COLON = rf"{_QUOTE}\s*:\s*"


def names_user(message: bytes, user: str, renames: Mapping[str, str]) -> bool:
    """Returns whether an unreadable message names the user. It may be truncated, or not JSON at all."""
    own = [re.escape(name.rpartition(".")[2]) for name, field in renames.items() if field in (*USER_FIELDS, "memberId")]
    nested = rf"(?:customer|user){_COLON}\{{[^{{}}]{{0,2000}}?{_QUOTE}id"
    once = {json.dumps(user, ensure_ascii=escaped)[1:-1] for escaped in (True, False)}
    spellings = {user, *once, *(json.dumps(text, ensure_ascii=False)[1:-1] for text in once)}
    value = "|".join(re.escape(spelled) for text in spellings for spelled in {text, text.replace("/", "\\/")})
    field = rf"{_QUOTE}(?i:{'|'.join([_NAMES, nested, *own])}){_COLON}"
    pattern = rf"{field}(?:{_QUOTE}(?:{value})(?:{_QUOTE}|$)|(?:{value})(?:\.0*)?\s*(?:[,}}\]]|$))"
    return bool(re.search(pattern, message.decode(errors="replace")))


def without_user(event_id: str, user: str, placeholder: str) -> str:
    """Replaces the user in an event id such as `ann-1745550000`, also as a source's `key` escapes it."""
    spellings = map(re.escape, (user, user.replace("%", "%25").replace(":", "%3A")))
    return re.sub(rf"(?<![^\W_])(?:{'|'.join(spellings)})(?![^\W_])", placeholder, event_id)
