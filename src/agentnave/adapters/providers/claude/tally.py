"""The tokens of Claude Code's model requests since its last `result`, which has the exact ones."""

from agentnave.adapters.providers.common.wire import JsonObject, count_at, text_at
from agentnave.domain.events import SpentSoFar
from agentnave.domain.usage import Usage

_INPUTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_OUTPUT = "output_tokens"
_MOST_AGENTS = 256


class Tally:
    def __init__(self) -> None:
        self._totals: dict[str, int] = {}
        self._latest: dict[str, tuple[str, dict[str, int]]] = {}
        """For the main model and each sub-agent: the id of its latest reply, and its counts."""

    def on_reply(self, line: JsonObject, body: object) -> SpentSoFar | None:
        """Each block of a reply repeats the counts of its start, so its output is unknown."""
        agent, reply_id = text_at(line, "parent_tool_use_id"), text_at(body, "id")
        if agent in self._latest and self._latest[agent][0] == reply_id:
            return None
        self._latest.pop(agent, None)
        if len(self._latest) >= _MOST_AGENTS:
            del self._latest[next(iter(self._latest))]
        self._latest[agent] = reply_id, {}
        return self._count(agent, body, _INPUTS)

    def on_stream_event(self, line: JsonObject) -> SpentSoFar | None:
        match line.get("event"):
            case {"type": "message_start"}:
                return self.on_reply(line, line["event"].get("message"))
            case {"type": "message_delta"}:
                agent = text_at(line, "parent_tool_use_id")
                return self._count(agent, line["event"], (*_INPUTS, _OUTPUT))
            case _:
                return None

    def _count(self, agent: str, holder: object, names: tuple[str, ...]) -> SpentSoFar | None:
        if agent not in self._latest:
            return None
        counts, totals, has_grown = self._latest[agent][1], self._totals, False
        for name in names:
            if (growth := (count_at(holder, "usage", name) or 0) - counts.get(name, 0)) > 0:
                counts[name] = counts.get(name, 0) + growth
                totals[name] = totals.get(name, 0) + growth
                has_grown = True
        if not has_grown:
            return None
        fresh, cache_written, cached = (totals.get(name, 0) for name in _INPUTS)
        return SpentSoFar(Usage(None, None, fresh + cache_written, cached, totals.get(_OUTPUT)))
