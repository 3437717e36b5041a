"""The latest pipeline status and recent rates, which the header and several views show."""

import time
from collections import deque
from datetime import datetime, timedelta

from console.client import Refused, is_transient
from console.formatting import text
from console.formatting.text import OUTCOMES
from console.tui.remote import Json, Remote
from rankdeck.errors import RankdeckError

SAMPLE_SECONDS = 2
HISTORY_SECONDS = 600
UNREACHABLE_SECONDS = 4  # status answers within 3 s whatever is down
BEHIND_SECONDS = 5


class Telemetry:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self.status: Json = {}
        self.error: RankdeckError | None = None
        self.points: deque[Json] = deque(maxlen=HISTORY_SECONDS // SAMPLE_SECONDS)
        self._responded_at = time.monotonic()
        self._sampled: Json | None = None

    async def fetch_status(self) -> None:
        self.status = (await self.remote.get("/admin/v1/status")).data
        self.error, self._responded_at = None, time.monotonic()

    def failed(self, error: RankdeckError) -> None:
        self.error, self._sampled = error, None

    async def extend_history(self) -> None:
        """Adds a rate sample from the status counters. After a gap, it reloads the history from the API instead."""
        status, before = self.status, self._sampled
        if not status["events"]:
            self._sampled = None
        elif before is None:
            points = (await self.remote.get("/admin/v1/rates", seconds=HISTORY_SECONDS)).data
            self.points.clear()
            self.points.extend(points)
            self._sampled = status
        elif (elapsed := text.seconds_between(before["now"], status["now"])) > SAMPLE_SECONDS - 0.5:
            rates = {name: max(status["events"][name] - before["events"][name], 0) / elapsed for name in OUTCOMES}
            self.points.append({"at": status["now"], "lag": status["lag"], **rates})
            self._sampled = status

    @property
    def seconds_since_response(self) -> float:
        return time.monotonic() - self._responded_at

    @property
    def state(self) -> str:
        if isinstance(self.error, Refused) and not is_transient(self.error):
            return "refused"
        if self.error or self.seconds_since_response > UNREACHABLE_SECONDS:
            return "unreachable"
        if not self.status:
            return "connecting"
        age = self.status["ageSeconds"]
        return "behind" if age is None or age > BEHIND_SECONDS else "live"

    @property
    def read_only(self) -> bool:
        return self.status.get("role") == "viewer"

    @property
    def warnings(self) -> list[str]:
        return self.status.get("warnings", [])

    @property
    def now(self) -> datetime:
        """Returns the current time, in shop time once the API has responded."""
        if not self.status:
            return datetime.now().astimezone()
        return datetime.fromisoformat(self.status["now"]) + timedelta(seconds=self.seconds_since_response)

    def ago(self, instant: str | None) -> str:
        if not instant:
            return "never"
        seconds = (self.now - datetime.fromisoformat(instant)).total_seconds()
        return "just now" if seconds < 10 else f"{text.age(seconds)} ago"

    def clock(self, instant: str) -> str:
        """Formats a timestamp as a time of day, with the date unless it is today."""
        moment = datetime.fromisoformat(instant)
        return f"{moment:%H:%M:%S}" if moment.date() == self.now.date() else f"{moment:%m-%d %H:%M}"

    def series(self, *names: str) -> list[float]:
        return [sum(point[name] or 0 for name in names) for point in self.points]

    def rate(self, *names: str) -> float:
        """Returns the rate per second, averaged over the last few samples."""
        recent = [self.points[-back] for back in range(1, min(len(self.points), 3) + 1)]
        return sum(point[name] for point in recent for name in names) / max(len(recent), 1)

    def share(self, outcome: str) -> float:
        """Returns the fraction of messages in the history that had this outcome."""
        return sum(self.series(outcome)) / (sum(self.series(*OUTCOMES)) or 1)

    def why_unknown(self) -> str:
        """Returns the reason why part of the status is missing."""
        if not self.status:
            return "Waiting for the API…"
        down = "MySQL" if self.status["stores"]["mysql"] == "down" else "Kafka"
        return f"Unknown while {down} is down."
