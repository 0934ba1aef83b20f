"""What a server at rest must not have gained."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

from agentnave.domain.limits import KEPT_RESULTS
from benchmarks import processes
from tests.support.features import Features
from tests.support.waiting import eventually

# Memory rightly grows until the server keeps as many results as it ever will.
_LEVEL_FROM = KEPT_RESULTS + 200
FEWEST_RUNS_FOR_MEMORY = _LEVEL_FROM + 600
_MIB_PER_THOUSAND_RUNS = 3


@dataclass(frozen=True)
class Holdings:
    helpers: int
    descriptors: int

    @classmethod
    def of(cls, pid: int) -> "Holdings":
        return cls(len(processes.family(pid)) - 1, processes.descriptors(pid))


def left_by(pid: int, features: Features) -> list[str]:
    """`gained_by` judges the server's own descendants."""
    strays = features.processes().keys() - set(processes.family(pid))
    return [*(f"leftover process {_named(stray)}" for stray in strays), *features.files_left()]


def gained_by(pid: int, before: Holdings) -> list[str]:
    now, helpers = Holdings.of(pid), processes.family(pid)[1:]
    problems = [f"zombie {helper}" for helper in helpers if processes.is_zombie(helper)]
    if now.helpers > before.helpers:
        problems.append(f"helpers were {before.helpers}, and are now {list(map(_named, helpers))}")
    if now.descriptors > before.descriptors:
        problems.append(f"descriptors grew from {before.descriptors} to {now.descriptors}")
    return problems


def lasting(problems: Callable[[], list[str]]) -> list[str]:
    """Those that are still there once a spare keeper has had time to start, or to leave."""
    with suppress(AssertionError):
        eventually(lambda: not problems(), timeout=5)
    return problems()


def memory_growth(mebibytes: Sequence[float]) -> list[str]:
    """`mebibytes` has a reading after each run. Medians see past the floods' short peaks."""
    late = mebibytes[_LEVEL_FROM:]
    half = len(late) // 2
    growth = (median(late[half:]) - median(late[:half])) / half * 1000
    if growth <= _MIB_PER_THOUSAND_RUNS:
        return []
    return [f"memory still grows by {growth:.1f} MiB every 1,000 runs"]


def _named(pid: int) -> str:
    return f"{pid} ({processes.command_line(pid)[-80:]})"
