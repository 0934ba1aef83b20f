"""The `Clock` port, on the real time."""

import asyncio
import time
from collections.abc import Callable

from agentnave.application.ports.clock import Timer


class SystemClock:
    def now(self) -> float:
        return time.monotonic()

    def wall(self) -> float:
        return time.time()

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Timer:
        return asyncio.get_running_loop().call_later(seconds, callback)
