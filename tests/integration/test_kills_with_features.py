"""SIGKILL under load, with the sandbox, worktrees and detached runs on.

`FEATURE_KILLS=50` makes it the full proof.
"""

import itertools
import os
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support.features import NAMES, Features
from tests.support.journal import all_runs
from tests.support.sandboxed import need_sandbox
from tests.support.server import PATIENCE, Server, ServerGone
from tests.support.standin import standin_env
from tests.support.waiting import eventually

KILLS = int(os.environ.get("FEATURE_KILLS", "3"))
MIXES = [frozenset(mix) for size in (3, 2, 1) for mix in itertools.combinations(NAMES, size)]
AT_ONCE = 4


class Load:
    """Keeps servers busy with each mix of features in turn, and notes what they acknowledged."""

    def __init__(self, features):
        self.features, self.started, self.results = features, {}, {}
        self.detached = []
        self._numbers = itertools.count()

    def serve(self):
        env = standin_env(self.features.folder, KEEP_RUNS=10**6, **self.features.settings)
        return Server(env | self.features.env, cwd=self.features.folder)

    def run_agents(self, server):
        with suppress(ServerGone):
            for number in self._numbers:
                token, used = f"run{number}", MIXES[number % len(MIXES)]
                pids = str(self.features.notes / f"{token}.pids")
                script = f"stray({pids!r}); time.sleep(0.{number % 5}); answer({token!r})"
                run = server.start(**self.features.task(used, token, script))
                self.started[run] = token, used
                if "detach" in used:
                    self.detached.append(run)
                self.results[run] = server.result(run)

    def kill_a_server(self, delay, after):
        """The delay begins once `after`, one of this object's records, has grown."""
        with ThreadPoolExecutor(AT_ONCE) as pool, self.serve() as server:
            need_sandbox(server)
            count = len(after)
            workers = [pool.submit(self.run_agents, server) for _ in range(AT_ONCE)]
            eventually(lambda: len(after) > count or workers[0].done(), PATIENCE)
            time.sleep(delay)  # This picks the moment; it waits for nothing.
            os.killpg(server.process.pid, signal.SIGKILL)
            for worker in workers:
                worker.result()


@pytest.mark.extended
@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
@pytest.mark.timeout(120 + 30 * KILLS)
def test_nothing_is_lost_or_left_behind(tmp_path):
    moments, features = random.Random(20), Features(tmp_path, frozenset(NAMES))
    load = Load(features)
    for kill in range(KILLS):
        after = (load.started, load.detached, load.results)[kill % 3]
        load.kill_a_server(moments.uniform(0, 1), after)
    eventually(lambda: not features.processes(), PATIENCE)

    with load.serve() as server:
        listed = [run["invocation_id"] for run in all_runs(server)]
        results = {run: server.result(run) for run in listed}
        assert load.results.items() <= results.items()
        for run, (token, used) in load.started.items():
            result = results[run]
            is_cut_off = "detach" not in used and result["status"] != "succeeded"
            outcome = result["error"]["code"] if is_cut_off else result["output"]
            assert outcome == ("supervision_lost" if is_cut_off else token), result
            features.check(used, token, result)
        for run, result in results.items():
            features.resolve(server, run, "", result, "discard")
    assert features.files_left() == []
    cut_off = sum(result["status"] != "succeeded" for result in results.values())
    assert 0 < cut_off < len(results)
    print(f"{KILLS} kills: {len(results)} runs, {len(load.detached)} detached, {cut_off} cut off")
