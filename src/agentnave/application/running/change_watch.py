"""Finds a run's `changed_files`, and warns if other runs used the same work tree meanwhile."""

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

_MOST_NAMED = 3


@dataclass(slots=True)
class _Watched:
    baseline: Baseline
    shared_with: list[str] = field(default_factory=list[str])


class ChangeWatch:
    def __init__(self, tracker: ChangeTracker) -> None:
        self._tracker = tracker
        self._watched: dict[str, _Watched] = {}

    async def begin(self, run: Run) -> None:
        request, notices = run.invocation.request, run.invocation.notices
        if request.access is Access.READ_ONLY or not run.in_git_repository:
            return
        if request.options.remote:
            notices.append("changed_files is not tracked on a remote.")
            return
        try:
            baseline = await self._tracker.baseline(request.cwd)
        except ChangesUnknown as error:
            notices.append(f"changed_files is unknown: {error}")
            return
        if baseline:
            watched = _Watched(baseline)
            for other_id, other in self._watched.items():
                if other.baseline.root == baseline.root:
                    other.shared_with.append(run.id)
                    watched.shared_with.append(other_id)
            self._watched[run.id] = watched

    async def end(self, run: Run, write_diff: DiffSink) -> Changes | None:
        """None if the changes are unknown. What `write_diff` got by then is no whole patch."""
        watched, notices = self._watched.get(run.id), run.invocation.notices
        try:
            if watched is None:
                return None
            if run.invocation.ending is Ending.SHUTDOWN:
                raise ChangesUnknown("the server stopped before it could compare the files")
            files = tuple(await watched.baseline.changed_files())
        except ChangesUnknown as error:
            notices.append(f"changed_files is unknown: {error}")
            return None
        finally:
            self._watched.pop(run.id, None)
        if others := watched.shared_with:
            named = ", ".join(others[:_MOST_NAMED]) + (", …" if others[_MOST_NAMED:] else "")
            notices.append(f"changed_files may include other runs' changes here: {named}.")
        return Changes(files, 0, 0)
