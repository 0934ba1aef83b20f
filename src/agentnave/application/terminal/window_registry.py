"""The windows that this server holds, and which invocations were their turns."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass

from agentnave.application.ports.multiplexer import Window, WindowExit, WindowState
from agentnave.application.ports.tui import Tui
from agentnave.application.ports.windows import Pane
from agentnave.domain import limits
from agentnave.domain.invocation import Invocation
from agentnave.domain.request import Request


@dataclass(slots=True, eq=False)
class OpenWindow:
    window: Window
    tui: Tui
    state: WindowState
    awaits_answer: bool = False
    """Whether an earlier server has already sent the prompt of the turn in `state`."""
    _saved_messages: object = None

    def save(self) -> None:
        self.window.save(self.state)

    def save_messages(self, invocation: Invocation) -> None:
        """Saves the waiting and the lost messages, and the earlier answers, for a later server."""
        turn, waiting = self.state.turn, invocation.inbox.waiting
        # The prompt has no delivery, and is saved as the turn's own text.
        queued = tuple((message.text, message.model) for message in waiting if message.delivery)
        earlier = tuple(invocation.progress.earlier_outputs)
        notices = tuple(invocation.notices)
        if (queued, earlier, notices) != self._saved_messages:
            self._saved_messages = queued, earlier, notices
            turn.queued = queued
            turn.notices = tuple(map(invocation.redactor.mask_known, notices))
            turn.earlier_outputs = tuple(map(invocation.redactor.mask_known, earlier))
            self.save()


def holds(state: WindowState, request: Request) -> bool:
    """Whether that window has the session which `request` continues."""
    is_same_cli = state.turn.request.provider == request.provider and request.options.remote is None
    return is_same_cli and state.session_id is not None and state.session_id == request.session_id


class WindowRegistry:
    def __init__(self) -> None:
        self._by_turn: dict[str, OpenWindow] = {}
        self._closed: OrderedDict[str, str] = OrderedDict()

    def __iter__(self) -> Iterator[OpenWindow]:
        return iter(dict.fromkeys(self._by_turn.values()))

    def assign(self, invocation_id: str, opened: OpenWindow) -> None:
        self._by_turn[invocation_id] = opened

    def of(self, invocation_id: str) -> OpenWindow | None:
        return self._by_turn.get(invocation_id)

    def holding(self, request: Request) -> OpenWindow | None:
        return next((s for s in self if holds(s.state, request) and s.window.is_alive), None)

    def pane(self, invocation_id: str) -> Pane | None:
        if (opened := self.of(invocation_id)) and opened.window.pane:
            return Pane(opened.window.pane, opened.window.is_alive)
        closed = self._closed.get(invocation_id)
        return Pane(closed, is_alive=False) if closed else None

    def latest_turn_in(self, pane: str) -> str | None:
        """A new multiplexer numbers its panes from the start, so a live one comes first."""
        for opened in self:
            if opened.window.pane == pane and opened.window.is_alive:
                return opened.state.turn.invocation_id
        return next((turn for turn, was in reversed(self._closed.items()) if was == pane), None)

    async def close(self, opened: OpenWindow) -> WindowExit:
        """Close the window and remove its files."""
        window_exit = await opened.window.close()
        opened.window.discard()
        for turn in [turn for turn, its in self._by_turn.items() if its is opened]:
            del self._by_turn[turn]
            if opened.window.pane:
                self._closed[turn] = opened.window.pane
        while len(self._closed) > limits.KEPT_RESULTS:
            self._closed.popitem(last=False)
        return window_exit
