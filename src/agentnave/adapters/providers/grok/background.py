"""The commands and subagents that grok is running in the background."""

from agentnave.adapters.providers.common.wire import JsonObject, list_at, text_at

_NAME_CHARS = 200
_MOST_KEPT = 1000


class BackgroundWork:
    def __init__(self) -> None:
        self._tasks: dict[str, str] = {}
        self._subagents: dict[str, str] = {}
        self._is_listed = False
        """Whether grok lists its tasks. Version 1.0.5 reports only each start and end."""

    @property
    def names(self) -> list[str]:
        return [*self._tasks.values(), *self._subagents.values()]

    def absorb(self, kind: str, update: JsonObject) -> bool:
        """Takes in an update, and says whether it was about background work."""
        match kind:
            case "background_tasks":
                live = (t for t in list_at(update, "tasks") if text_at(t, "status") == "running")
                self._tasks = {str(place): _name_of(task) for place, task in enumerate(live)}
                self._is_listed = True
            case "task_backgrounded" if not self._is_listed:
                _add(self._tasks, text_at(update, "task_id"), _name_of(update))
            case "task_completed" if not self._is_listed:
                self._tasks.pop(text_at(update, "task_snapshot", "task_id"), None)
            case "subagent_spawned":
                name = f"subagent {text_at(update, 'description')[:_NAME_CHARS]}"
                _add(self._subagents, text_at(update, "subagent_id"), name)
            case "subagent_finished":
                self._subagents.pop(text_at(update, "subagent_id"), None)
            case _:
                return False
        return True


def _name_of(task: object) -> str:
    return text_at(task, "command")[:_NAME_CHARS] or "a task"


def _add(running: dict[str, str], key: str, name: str) -> None:
    if len(running) >= _MOST_KEPT:
        del running[next(iter(running))]
    running[key] = name
