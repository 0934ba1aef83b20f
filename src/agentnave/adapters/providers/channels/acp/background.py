"""The commands and subagents that an agent is running in the background."""

from agentnave.domain.text import one_line

_MOST_KEPT = 1000
_NAME_CHARS = 200


class BackgroundTasks:
    def __init__(self) -> None:
        self._names: dict[str, str | None] = {}
        """By id. None once it has ended, which an agent may report before the start."""

    @property
    def names(self) -> list[str]:
        return list(filter(None, self._names.values()))

    def begin(self, task_id: str, name: str) -> None:
        self._put(task_id, self._names.get(task_id, one_line(name, _NAME_CHARS) or "a task"))

    def end(self, task_id: str) -> None:
        self._put(task_id, None)

    def _put(self, task_id: str, name: str | None) -> None:
        self._names[task_id] = name
        if len(self._names) > _MOST_KEPT:
            del self._names[next(iter(self._names))]
