"""Taking samples in turns, so that a change in the machine's load hits all sides alike."""

import time
from collections.abc import Callable, Iterator, Mapping
from statistics import median
from typing import TypeVar

T = TypeVar("T")

PAUSE_SECONDS = 0.1
"""Long enough for whatever a server does after its reply, such as starting a spare keeper."""


def rounds(most: int, seconds: float) -> Iterator[int]:
    """Counts to `most`, but begins no further round once the time is up."""
    deadline = time.monotonic() + seconds
    for number in range(most):
        yield number
        if time.monotonic() > deadline:
            return


def timed(action: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def interleave(
    trials: Mapping[str, Callable[[], T]], most: int, seconds: float, pause: float = PAUSE_SECONDS
) -> dict[str, list[T]]:
    """Each round runs every trial once, and begins with a different one."""
    names = list(trials)
    samples: dict[str, list[T]] = {name: [] for name in names}
    for number in rounds(most, seconds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            time.sleep(pause)
            samples[name].append(trials[name]())
    return samples


def medians(samples: Mapping[str, list[float]]) -> dict[str, float]:
    return {name: median(values) for name, values in samples.items()}


def count_of(samples: Mapping[str, list[T]]) -> int:
    return min(map(len, samples.values()))
