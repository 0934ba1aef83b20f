"""`python -m benchmarks.soak`: exits with 1, and lists the problems, if there are any."""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from agentnave.domain.limits import KEPT_RESULTS
from benchmarks import processes
from benchmarks.soak import leaks
from benchmarks.soak.faults import FAULTS
from benchmarks.soak.play import Case, play
from tests.support.features import NAMES, Features, names_in
from tests.support.server import Server
from tests.support.standin import standin_env
from tests.support.waiting import is_alive

_MOST_PROBLEMS = 20
_MOST_SECONDS = 3600
_SHARE_WITH_A_FEATURE = 2 / 3
"""Not all, so that a keeper also serves runs of different kinds in turn."""
_PLAIN_RUN = Case("run-0", "none", 0, frozenset(), "discard")
"""A detached run leaves its spare keeper to the holder, and this one leaves one to the server."""


class Soak:
    def __init__(self, server: Server, features: Features, at_once: int) -> None:
        self._server, self._features, self._at_once = server, features, at_once
        self._deadline = time.monotonic() + _MOST_SECONDS
        self.problems: list[str] = []
        self.memory: list[float] = []

    def play_all(self, cases: Sequence[Case]) -> None:
        with ThreadPoolExecutor(self._at_once) as pool:
            list(pool.map(self._play, cases))

    def _play(self, case: Case) -> None:
        if len(self.problems) >= _MOST_PROBLEMS:
            return
        try:
            assert time.monotonic() < self._deadline, f"not begun in {_MOST_SECONDS} s"
            play(self._server, self._features, case)
        except Exception as error:
            self.problems.append(
                f"{case.token}, {case.fault_name} {sorted(case.used)}: {error!r:.900}"
            )
        self.memory.append(processes.private_memory(self._server.process.pid))


def plan(runs: int, seed: int, on: frozenset[str]) -> list[Case]:
    """Every fault once with every feature that is on, and then a seeded mix."""
    chance, weights = random.Random(seed), [fault.weight for fault in FAULTS.values()]
    names = [*FAULTS, *chance.choices(list(FAULTS), weights, k=runs - len(FAULTS))]
    cases: list[Case] = []
    for number, name in enumerate(names):
        some = frozenset(one for one in sorted(on) if chance.random() < _SHARE_WITH_A_FEATURE)
        used, action = on if number < len(FAULTS) else some, ("apply", "discard")[number % 2]
        cases.append(Case(f"run{number}", name, chance.random() ** 3, used, action))
    return cases


def soak(features: Features, cases: list[Case], at_once: int) -> list[str]:
    settings = {"MAX_CONCURRENT": at_once, "KEEP_RUNS": KEPT_RESULTS, **features.settings}
    env = standin_env(features.folder, **settings) | features.env
    with Server(env, cwd=features.folder) as server:
        pid, run = server.process.pid, Soak(server, features, at_once)
        if "sandbox" in features.on and " " in (why := server.call("list_providers")["sandbox"]):
            return [f"no sandbox works here: {why}"]
        # The first round starts whatever the server rightly keeps, such as a spare keeper.
        run.play_all(cases[: len(FAULTS)])
        run.play_all([_PLAIN_RUN])
        time.sleep(1)
        before = leaks.Holdings.of(pid)
        run.play_all(cases[len(FAULTS) :])
        if not is_alive(pid):
            return [*run.problems, f"the server died: {server.stderr[-2000:]}"]
        # Its probes are what makes private folders; a run of the stand-in needs none.
        server.call("list_providers", provider="claude")
        problems = run.problems + leaks.lasting(
            lambda: leaks.left_by(pid, features) + leaks.gained_by(pid, before)
        )
        if log := server.stderr:
            problems.append(f"the server logged: {log[-2000:]}")
        print(f"At rest, early: {before}; in the end: {leaks.Holdings.of(pid)}.")
        helpers = processes.family(pid)[1:]
    problems += [f"process {helper} outlived the server" for helper in helpers if is_alive(helper)]
    tenths = run.memory[:: max(1, len(run.memory) // 10)] + run.memory[-1:]
    print(f"The server's private memory, in MiB: {', '.join(f'{size:.1f}' for size in tenths)}.")
    if len(run.memory) < leaks.FEWEST_RUNS_FOR_MEMORY:
        print(f"Memory is not judged on fewer than {leaks.FEWEST_RUNS_FOR_MEMORY} runs.")
        return problems
    return problems + leaks.memory_growth(run.memory)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.soak",
        description="Run invocations with mixed faults, and fail if anything is lost or left.",
    )
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--at-once", type=int, default=64)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--with",
        dest="on",
        type=names_in,
        default=frozenset(),
        metavar=",".join(NAMES),
        help="features to switch on, for about two runs in three each",
    )
    given = parser.parse_args()
    if given.runs < len(FAULTS) or given.at_once < 1:
        parser.error(f"--runs must be at least {len(FAULTS)}, and --at-once at least 1")
    if sys.platform != "linux" or sys.flags.optimize:
        parser.error("this needs Linux, and Python without -O, which would drop the checks")
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="soak-") as folder:
        features = Features(Path(folder).resolve(), given.on)
        problems = soak(features, plan(given.runs, given.seed, given.on), given.at_once)
    print(*problems, sep="\n", end="\n" if problems else "")
    print(
        f"{'Failed' if problems else 'Passed'}: {given.runs} runs, {given.at_once} at a time, "
        f"seed {given.seed}, in {time.monotonic() - began:.0f} s."
    )
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
