"""What a role takes from its machine besides the wall clock. The simulation passes its own."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random, SystemRandom

from rankdeck.runtime.limits import Limits

Clock = Callable[[], float]  # seconds


@dataclass(frozen=True)
class Host:
    monotonic: Clock = time.monotonic
    random: Random = field(default_factory=SystemRandom)
    limits: Limits = field(default_factory=Limits)

    def token(self, length: int) -> str:
        """Returns `length` random bytes, in hex."""
        return self.random.randbytes(length).hex()


THIS_HOST = Host()
