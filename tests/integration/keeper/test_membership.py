"""Which processes the portable path claims or doubts, from tables that are made up.

Nothing is signalled here: the pids name no process.
"""

from types import SimpleNamespace

import pytest

from agentnave.adapters.posix.keeper import tree as tree_module
from agentnave.adapters.posix.keeper.process_table import ProcessInfo, ProcessTable, TableError
from agentnave.adapters.posix.keeper.ps_table import PsTable
from agentnave.adapters.posix.keeper.tree import ProcessTree

KEEPER, CLI, SHELL, JOB, OTHER, LAST, HOST = range(9_000_000, 9_000_007)
A_MOMENT, AN_HOUR = 0.25, 3600


def process(pid, parent, session, start="early"):
    return ProcessInfo(pid, parent, session, session, start, "program")


THE_CLI, A_SHELL = process(CLI, KEEPER, KEEPER), process(SHELL, CLI, SHELL)


class Table(ProcessTable):
    """It is unreadable while `entries` is None."""

    entries = ()

    def all(self):
        if self.entries is None:
            raise TableError("refused")
        return list(self.entries)

    def untraceable(self, orphans, since):
        return [entry for entry in orphans if entry.start_time == "late"]


class Run:
    def __init__(self, monkeypatch):
        self.now = 0.0
        clock = SimpleNamespace(monotonic=lambda: self.now, time=lambda: self.now)
        monkeypatch.setattr(tree_module, "time", clock)
        self.table = Table()
        self.tree = ProcessTree(None, CLI, KEEPER, is_subreaper=False, table=self.table)

    def look(self, *entries, after=A_MOMENT):
        self.now += after
        self.table.entries = [THE_CLI, *entries]
        return {entry.pid for entry in self.tree.members()}


@pytest.fixture
def run(monkeypatch):
    return Run(monkeypatch)


@pytest.mark.parametrize(("gap", "members"), [(A_MOMENT, {CLI, JOB}), (AN_HOUR, {CLI})])
def test_the_session_of_a_past_member_counts_only_while_its_id_cannot_be_a_strangers(
    run, gap, members
):
    run.look(A_SHELL)
    orphan = process(JOB, 1, SHELL, "late")

    assert [run.look(orphan, after=gap), run.look(orphan)] == [members, members]


def test_a_session_that_still_has_a_known_member_outlasts_a_long_gap(run):
    job, sibling = process(JOB, 1, SHELL), process(OTHER, 1, SHELL, "late")
    run.look(A_SHELL, job)
    run.look(job, sibling, after=AN_HOUR)

    assert run.look(job, sibling) == {CLI, JOB, OTHER}


@pytest.mark.parametrize(("gap", "is_claimed"), [(A_MOMENT, True), (AN_HOUR, False)])
def test_a_quick_look_is_not_trusted_after_a_long_gap(run, gap, is_claimed):
    run.look(A_SHELL)
    run.now += gap
    # A quick look repeats what it knew of a pid, whoever has that pid now.
    run.table.quickly = lambda: [THE_CLI, A_SHELL, process(JOB, SHELL, SHELL, "late")]

    assert (run.tree.note_newcomers(), JOB in run.tree.known) == (is_claimed, is_claimed)


@pytest.mark.parametrize(("gap", "members"), [(A_MOMENT, {CLI, SHELL}), (AN_HOUR, {CLI})])
def test_an_old_list_from_ps_is_trusted_only_for_the_keepers_own_session(run, gap, members):
    run.look(A_SHELL)
    run.now += gap
    run.table.entries = None
    run.table.checks_start_time = PsTable.checks_start_time
    run.table.still_runs = lambda _: True  # As with any leader of a session that has the pid now.

    assert {entry.pid for entry in run.tree.members()} == members


@pytest.mark.parametrize("between", [[], [process(OTHER, JOB, SHELL, "late")]])
def test_what_an_untraced_orphan_leaves_in_a_new_session_is_doubted(run, between):
    run.look()
    orphan = process(JOB, 1, SHELL, "late")
    run.look(orphan, *between, process(LAST, OTHER if between else JOB, LAST, "late"))

    assert run.look(process(HOST, 1, LAST, "late")) == {CLI}
    assert [entry.pid for entry in run.tree.doubtful()] == [HOST]


def test_what_another_program_leaves_in_a_new_session_raises_no_doubt(run):
    host = process(HOST, 1, HOST), process(OTHER, HOST, HOST)
    run.look(*host)
    run.look(*host, process(SHELL, OTHER, SHELL, "late"))

    assert run.look(*host, process(JOB, 1, SHELL, "late")) == {CLI}
    assert run.tree.doubtful() == []
