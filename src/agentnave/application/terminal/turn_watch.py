"""Decides how a turn in a window is going.

It relies on signals, the lines that the CLI's hooks append to a file. It reads the screen only for
what they do not report.
"""

from collections.abc import Iterable

from agentnave.application.ports.tui import (
    PromptDropped,
    Screen,
    ScreenState,
    Signal,
    Tui,
    TurnBegan,
)
from agentnave.domain import events as ev
from agentnave.domain.failure import Failure, Reason

QUIET_SECONDS = 8
"""How long a screen must look idle and stand still before the turn counts as over."""
QUIET_AFTER_INTERRUPT_SECONDS = 0.5
STUCK_SECONDS = 45

_NEEDS_A_PERSON = {Reason.NOT_SIGNED_IN: "sign-in", Reason.QUOTA_EXHAUSTED: "usage limit"}
_STUCK = 'unknown: the CLI seems to wait for something; see read_agent(view="screen")'
_INFERRED = "The end of this turn was inferred from a screen that had stopped moving"


class TurnWatch:
    def __init__(self, tui: Tui, session_id: str) -> None:
        """`session_id` is reported if the CLI names none."""
        self._tui = tui
        self._session_id = session_id
        self._is_heard = False
        self._has_background_work = False
        self._signalled_dialog: str | None = None
        self._dialog_on_last_screen: str | None = None
        self._reported_dialog: str | None = None
        self._last_text: str | None = None
        self._still_since = 0.0
        self.is_submitted = False
        self.has_begun = False
        self.was_interrupted = False
        self.obstacle: Failure | None = None
        """What a person has to remove before the prompt can be sent again."""

    def hear(self, signals: Iterable[Signal]) -> list[ev.Event]:
        events: list[ev.Event] = []
        for signal in signals:
            if isinstance(signal, TurnBegan):
                self._is_heard, self._has_background_work, self.obstacle = True, False, None
                events.append(self._begin(signal.session_id))
            elif isinstance(signal, ev.Described):
                events.append(signal)
            elif isinstance(signal, PromptDropped):
                if not self._is_heard:
                    events += [ev.Failed(signal.failure), ev.TurnEnded()]
            elif not self._is_heard or self.obstacle:
                continue  # the tail of an earlier turn, or of the attempt that was blocked
            elif isinstance(signal, ev.DialogChanged):
                self._signalled_dialog = signal.reason
            elif isinstance(signal, ev.Failed) and signal.failure.reason in _NEEDS_A_PERSON:
                self.obstacle = signal.failure
            else:
                self._has_background_work |= isinstance(signal, ev.AwaitingBackground)
                events.append(signal)
        return events

    def see(self, screen: Screen, reading: ScreenState, now: float) -> list[ev.Event]:
        if screen.text != self._last_text or reading.is_busy:
            self._last_text, self._still_since = screen.text, now
        still_for = now - self._still_since
        events: list[ev.Event] = []
        is_idle = reading.is_ready and not reading.is_busy
        takes_it_unseen = is_idle and not self._tui.signals_turns and screen.text.strip()
        if self.is_submitted and not self.has_begun and (reading.is_busy or takes_it_unseen):
            self.has_begun = True
            if not self._tui.signals_turns:
                events.append(self._begin(""))

        dialog = self._dialog_in(reading)
        if not dialog and still_for >= STUCK_SECONDS and not (self.has_begun and is_idle):
            dialog = _STUCK
        if dialog != self._reported_dialog:
            self._reported_dialog = dialog
            events.append(ev.DialogChanged(dialog))
        if self.has_begun and is_idle and not dialog:
            events += self._inferred_end(screen, still_for)
        return events

    def _begin(self, session_id: str) -> ev.SessionOpened:
        self.has_begun = True
        return ev.SessionOpened(session_id or self._session_id)

    def _dialog_in(self, reading: ScreenState) -> str | None:
        shown = None if reading.is_signalled and self._is_heard else reading.dialog
        # Two looks in a row, so that half a frame is never taken for a dialog.
        before, self._dialog_on_last_screen = self._dialog_on_last_screen, shown
        if self.obstacle:
            return f"{_NEEDS_A_PERSON[self.obstacle.reason]}: {self.obstacle.message}"
        return self._signalled_dialog or (before and shown)

    def _inferred_end(self, screen: Screen, still_for: float) -> list[ev.Event]:
        if self._is_heard and self._tui.signals_interrupts:
            return []
        if self.was_interrupted:
            is_over = still_for >= QUIET_AFTER_INTERRUPT_SECONDS
            return [ev.TurnEnded(interrupted=True)] if is_over else []
        if still_for < QUIET_SECONDS or self._has_background_work:
            return []
        if self._is_heard:
            # Any other end would have been signalled.
            return [ev.Warned(f"{_INFERRED}."), ev.TurnEnded(interrupted=True)]
        warning = f"{_INFERRED}; output is that screen, so check it."
        return [self._begin(""), ev.Warned(warning), ev.TurnEnded(screen.text.strip())]
