"""Finds a run's changes, and warns if other runs used the same work tree meanwhile."""

from dataclasses import dataclass, field

from agentnave.application.ports.changes import (
    Baseline,
    Changes,
    ChangesUnknown,
    ChangeTracker,
    DiffSink,
)
from agentnave.application.running.run import Run
from agentnave.domain.access import Access
from agentnave.domain.lifecycle import Ending
from agentnave.domain.text import some_of


@dataclass(slots=True)
class _Watched:
    baseline: Baseline
    places: frozenset[tuple[str | None, str]]
    """The remote, with the top of each repository."""
    shared_with: list[str] = field(default_factory=list[str])


class ChangeWatch:
    def __init__(self, tracker: ChangeTracker) -> None:
        self._tracker = tracker
        self._watched: dict[str, _Watched] = {}

    async def begin(self, run: Run) -> None:
        request, notices = run.invocation.request, run.invocation.notices
        if request.access is Access.READ_ONLY or not run.in_git_repository:
            return
        remote, run_ids = request.options.remote, [run.id, *filter(None, [run.follows])]
        try:
            baseline = await self._tracker.baseline(
                request.cwd, remote, run_ids, for_undo=request.worktree is None
            )
        except ChangesUnknown as error:
            notices.append(f"changed_files is unknown: {error}")
            return
        if baseline:
            watched = _Watched(baseline, frozenset((remote, root) for root in baseline.roots))
            for other_id, other in self._watched.items():
                if other.places & watched.places:
                    other.shared_with.append(run.id)
                    watched.shared_with.append(other_id)
            self._watched[run.id] = watched

    async def end(self, run: Run, write_diff: DiffSink) -> Changes | None:
        """None if the changes are unknown. What `write_diff` got by then is no whole patch."""
        watched, notices = self._watched.get(run.id), run.invocation.notices
        if watched is None:
            return None
        try:
            if run.invocation.ending is Ending.SHUTDOWN:
                raise ChangesUnknown("the server stopped before it could compare the files")
            changes = await watched.baseline.changes(write_diff)
            await _keep_for_undo(run, watched)
        except ChangesUnknown as error:
            notices.append(f"changed_files is unknown: {error}")
            return None
        finally:
            del self._watched[run.id]
            watched.baseline.close()
        if others := watched.shared_with:
            notices.append(
                "Other runs used this work tree meanwhile, and their changes cannot be told apart "
                f"from this run's in changed_files and the diff: {some_of(others)}."
            )
        if changes.left_out:
            notices.append(_about_left_out(changes))
        return changes


async def _keep_for_undo(run: Run, watched: _Watched) -> None:
    others = watched.shared_with
    overlap = f"other runs used the work tree meanwhile ({some_of(others)})" if others else None
    try:
        await watched.baseline.keep_for_undo(run.id, overlap)
    except ChangesUnknown as error:
        run.invocation.notices.append(f"This run cannot be undone: {error}")


def _about_left_out(changes: Changes) -> str:
    by_reason: dict[str, list[str]] = {}
    for path, reason in zip(changes.left_out, changes.reasons, strict=True):
        by_reason.setdefault(reason, []).append(path)
    groups = "; ".join(f"{some_of(paths)} ({reason})" for reason, paths in by_reason.items())
    return f"The diff leaves out {len(changes.left_out)} of the changed files: {groups}."
