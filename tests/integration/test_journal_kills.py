"""SIGKILL at seeded random moments under load. `JOURNAL_KILLS=100` makes it the full proof."""

import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support.journal import SharedJournal, all_messages, all_runs, crash
from tests.support.server import ServerGone

KILLS = int(os.environ.get("JOURNAL_KILLS", "5"))


class Load:
    """Keeps a server busy until it dies, and remembers all that it acknowledged."""

    def __init__(self, journal, server):
        self.journal, self.server = journal, server
        self.started, self.results, self.messages = set(), {}, {}
        self.under_way = threading.Event()

    def run_agents(self):
        with suppress(ServerGone):
            for turn in itertools.count():
                task = self.journal.task(f"say('so far'); answer(SESSION * {1 + turn % 9 * 50})")
                self.started.add(run := self.server.start(**task))
                self.results[run] = self.server.result(run)
                self.under_way.set()

    def post_messages(self):
        with suppress(ServerGone):
            for turn in itertools.count():
                text = f"{self.server.process.pid} {threading.get_ident()} {turn}"
                posted = self.server.call("post_message", mailbox="load", message=text)
                self.messages[posted["id"]] = text


@pytest.mark.timeout(120 + 30 * KILLS)
def test_no_delivered_result_and_no_acknowledged_message_is_lost(tmp_path):
    moments = random.Random(6)
    started, results, messages = set(), {}, {}
    with SharedJournal(tmp_path) as journal, ThreadPoolExecutor(6) as pool:
        for _ in range(KILLS):
            load = Load(journal, journal.serve(KEEP_RUNS=10**6))
            workers = [
                pool.submit(work) for work in [load.run_agents] * 4 + [load.post_messages] * 2
            ]
            load.under_way.wait(60)
            time.sleep(moments.uniform(0, 0.4))  # This picks the moment; it waits for nothing.
            crash(load.server)
            for worker in workers:
                worker.result()
            started |= load.started
            results |= load.results
            assert not messages.keys() & load.messages.keys()
            messages |= load.messages

        server = journal.serve(KEEP_RUNS=10**6)
        assert {run: server.result(run) for run in results} == results
        kept = {message["id"]: message["text"] for message in all_messages(server, "load")}
        assert messages.items() <= kept.items()
        states = {run["invocation_id"]: run["state"] for run in all_runs(server)}
        assert started <= states.keys()
        assert set(states.values()) == {"finished"}
        errors = [server.result(run)["error"] for run in started - results.keys()]
        assert {error["code"] for error in errors if error} == {"supervision_lost"}
    assert min(len(results), len(messages)) >= KILLS
    cut_off = sum(map(bool, errors))
    print(f"{KILLS} kills: {len(results)} results, {len(messages)} messages, {cut_off} cut off")
