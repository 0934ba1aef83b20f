"""The windows that this server holds, and which invocations were their turns."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass

from agentnave.application.ports.multiplexer import Departure, Notes, Window
from agentnave.application.ports.tui import Tui
from agentnave.application.ports.windows import Pane
from agentnave.domain import limits
from agentnave.domain.request import Request


@dataclass(slots=True, eq=False)
class Seat:
    window: Window
    tui: Tui
    notes: Notes
    awaits_answer: bool = False
    """An earlier server has sent the prompt of the turn in the notes."""

    def save(self) -> None:
        self.window.save(self.notes)


def holds(notes: Notes, request: Request) -> bool:
    """Whether that window has the session which `request` continues."""
    is_same_cli = notes.turn.request.provider == request.provider and request.remote is None
    return is_same_cli and notes.session_id is not None and notes.session_id == request.session_id


class Seats:
    def __init__(self) -> None:
        self._by_turn: dict[str, Seat] = {}
        self._closed: OrderedDict[str, str] = OrderedDict()

    def __iter__(self) -> Iterator[Seat]:
        return iter(dict.fromkeys(self._by_turn.values()))

    def assign(self, invocation_id: str, seat: Seat) -> None:
        self._by_turn[invocation_id] = seat

    def of(self, invocation_id: str) -> Seat | None:
        return self._by_turn.get(invocation_id)

    def holding(self, request: Request) -> Seat | None:
        return next((s for s in self if holds(s.notes, request) and s.window.is_alive), None)

    def pane(self, invocation_id: str) -> Pane | None:
        if (seat := self.of(invocation_id)) and seat.window.pane:
            return Pane(seat.window.pane, seat.window.is_alive)
        closed = self._closed.get(invocation_id)
        return Pane(closed, is_alive=False) if closed else None

    def latest_turn_in(self, pane: str) -> str | None:
        """A new multiplexer numbers its panes from the start, so a live one comes first."""
        for seat in self:
            if seat.window.pane == pane and seat.window.is_alive:
                return seat.notes.turn.invocation_id
        return next((turn for turn, was in reversed(self._closed.items()) if was == pane), None)

    async def vacate(self, seat: Seat) -> Departure:
        """Close the window and remove its files."""
        departure = await seat.window.close()
        seat.window.discard()
        for turn in [turn for turn, its in self._by_turn.items() if its is seat]:
            del self._by_turn[turn]
            if seat.window.pane:
                self._closed[turn] = seat.window.pane
        while len(self._closed) > limits.KEPT_RESULTS:
            self._closed.popitem(last=False)
        return departure
