"""`python -m benchmarks.journal`: what a well-filled journal costs, over real stdio."""

import tempfile
import time
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median

import anyio

from agentnave.adapters.stores.sqlite.database import Database
from agentnave.adapters.stores.sqlite.store import Retention, SqliteStore
from agentnave.domain.event_log import EventPage, LoggedEvent
from benchmarks.sampling import timed
from tests.support.journal import SharedJournal
from tests.support.records import ended, live

SIZES = (200, 10_000)
SAMPLES = 30
_AT_ONCE = 200
_EVENTS = EventPage(
    0, (LoggedEvent(1, "tool", "a tool call and a little of its input", "Bash"),) * 20
)


async def fill(state: Path, count: int) -> list[str]:
    ids = [str(uuid.uuid4()) for _ in range(count)]
    with closing(Database(state)) as database:
        store = SqliteStore(database, Retention(count, 14), time.time)
        for first in range(0, count, _AT_ONCE):
            async with anyio.create_task_group() as tasks:
                for run_id in ids[first : first + _AT_ONCE]:
                    run = live(run_id, run_id, at=time.time(), prompt="p" * 2000)
                    run = ended(replace(run, events=_EVENTS), "a" * 2000, output_tokens=1)
                    tasks.start_soon(store.finish, run)
    return ids


def measure(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, SharedJournal(Path(folder)) as journal:
        ids = anyio.run(fill, journal.state, count)
        opening = median(timed(lambda: Database(journal.state).close()) for _ in range(5))
        server = journal.serve(KEEP_RUNS=count)

        def list_newest() -> None:
            listing = server.call("list_agents")
            assert (len(listing["agents"]), listing["usage"]["output_tokens"]) == (20, count)

        def list_running() -> None:
            assert server.call("list_agents", state="running")["agents"] == []

        def read_oldest() -> None:
            assert server.result(ids[0])["output"] == "a" * 2000

        def post() -> None:
            assert server.call("post_message", mailbox="a", message="b")["unread"]

        def run() -> None:
            assert server.run(**journal.task())["output"] == "done"

        trials = {
            "`list_agents`": list_newest,
            "`list_agents`, running only": list_running,
            "`wait_agent` on the oldest run": read_oldest,
            "`post_message`": post,
            "A whole run of a stand-in CLI": run,
        }
        return {"Opening and checking the journal": opening} | {
            name: median(timed(trial) for _ in range(SAMPLES)) for name, trial in trials.items()
        }


def main() -> None:
    columns = [measure(count) for count in SIZES]
    print(f"| Median, ms | {' | '.join(f'{count:,} runs' for count in SIZES)} |")
    print("|---" * (1 + len(SIZES)) + "|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name] * 1000:.1f}' for column in columns)} |")


if __name__ == "__main__":
    main()
