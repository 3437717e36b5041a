"""Detects crawlers with the maintained list in the package crawler-user-agents."""

import re
from functools import cache, lru_cache
from itertools import groupby

MAX_AGENT_LENGTH = 500
# Under these tags the list also has what shops and shoppers use: a server's HTTP library, an app's own browser.
MIXED_TAGS = frozenset(["http-library", "social-preview"])
BOT_WORDS = re.compile("bot|crawl|spider|scrap|track|preview|external|proxy", re.IGNORECASE)


def is_crawler(user_agent: object) -> bool:
    return type(user_agent) is str and _is_listed(user_agent[:MAX_AGENT_LENGTH])


@lru_cache(maxsize=20_000)
def _is_listed(user_agent: str) -> bool:
    return any(pattern.search(user_agent) for pattern in _patterns())


@cache
def _patterns() -> list[re.Pattern[str]]:
    """Compiles one alternation per first character, which lets `re` use its fast prefix search."""
    from crawleruseragents import CRAWLER_USER_AGENTS_DATA

    patterns = sorted(
        entry["pattern"]
        for entry in CRAWLER_USER_AGENTS_DATA
        if MIXED_TAGS.isdisjoint(entry.get("tags", ())) or BOT_WORDS.search(entry["pattern"])
    )
    return [re.compile("|".join(some)) for _, some in groupby(patterns, key=lambda pattern: pattern[0])]
