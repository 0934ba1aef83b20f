"""When a turn in a window counts as over, or as waiting for a person."""

from types import SimpleNamespace

import pytest

from agentnave.application.ports.tui import (
    PromptDropped,
    Screen,
    ScreenState,
    TurnBegan,
)
from agentnave.application.terminal.turn_watch import QUIET_SECONDS, STUCK_SECONDS, TurnWatch
from agentnave.domain import events as ev
from agentnave.domain.failure import Failure, Reason

IDLE = ScreenState(is_ready=True)
BUSY = ScreenState(is_ready=True, is_busy=True)
HOUR = 3600


def watch_of(*, signals_turns=True, signals_interrupts=True):
    tui = SimpleNamespace(signals_turns=signals_turns, signals_interrupts=signals_interrupts)
    watch = TurnWatch(tui, "fallback")
    watch.is_submitted = True
    return watch


def stare(watch, reading, *moments, text="the screen"):
    return [event for now in moments for event in watch.see(Screen(text), reading, now)]


def ends(events):
    return [event for event in events if isinstance(event, ev.TurnEnded)]


def test_without_signals_a_still_screen_ends_the_turn_and_says_so():
    watch = watch_of(signals_turns=False)
    assert stare(watch, IDLE, 0, QUIET_SECONDS - 1) == [ev.SessionOpened("fallback")]
    *_, warning, end = stare(watch, IDLE, QUIET_SECONDS)
    assert ("inferred" in warning.text, end) == (True, ev.TurnEnded("the screen"))


def test_a_long_silent_think_is_not_a_finish():
    watch = watch_of(signals_turns=False)
    assert not ends(stare(watch, BUSY, 0, HOUR))
    assert not ends(stare(watch, IDLE, HOUR + 1))
    moving = [stare(watch, IDLE, HOUR + now, text=str(now)) for now in range(2, 100, 5)]
    assert not any(moving)


def test_a_cli_that_signals_every_end_is_never_second_guessed():
    watch = watch_of()
    assert watch.hear([TurnBegan("s")]) == [ev.SessionOpened("s")]
    assert stare(watch, IDLE, 0, HOUR) == []


def test_an_end_that_was_not_signalled_is_an_interrupt_and_never_a_success():
    watch = watch_of(signals_interrupts=False)
    watch.hear([TurnBegan("s")])
    assert ends(stare(watch, IDLE, 0, QUIET_SECONDS)) == [ev.TurnEnded(interrupted=True)]


def test_background_work_holds_a_turn_open():
    watch = watch_of(signals_interrupts=False)
    watch.hear([TurnBegan("s"), ev.AwaitingBackground("started", "a build")])
    assert stare(watch, IDLE, 0, HOUR) == []


def test_the_tail_of_an_earlier_turn_does_not_end_this_one():
    assert watch_of().hear([ev.Said("old"), ev.TurnEnded("old")]) == []


def test_a_prompt_that_is_never_taken_becomes_a_dialog_and_no_answer():
    [event] = stare(watch_of(), IDLE, 0, QUIET_SECONDS, STUCK_SECONDS, HOUR)
    assert event.reason.startswith("unknown")


def test_a_dialog_counts_from_the_second_look_and_is_no_finish():
    watch, asking = watch_of(signals_turns=False), ScreenState(dialog="permission: rm")
    assert stare(watch, asking, 0) == []
    assert stare(watch, asking, 1, HOUR) == [ev.DialogChanged("permission: rm")]
    assert ev.DialogChanged(None) in stare(watch, BUSY, HOUR + 1)


def test_a_request_that_the_access_level_settles_is_no_dialog():
    watch, flash = watch_of(), ScreenState(dialog="permission: edit", is_signalled=True)
    watch.hear([TurnBegan("s")])
    assert stare(watch, flash, 0, 1, 2) == []
    watch.hear([ev.DialogChanged("permission: bash")])
    assert stare(watch, flash, 3) == [ev.DialogChanged("permission: bash")]


@pytest.mark.parametrize(
    ("reason", "kind"),
    [(Reason.NOT_SIGNED_IN, "sign-in"), (Reason.QUOTA_EXHAUSTED, "usage limit")],
)
def test_a_failure_that_a_person_can_cure_holds_the_turn_until_the_next_try(reason, kind):
    watch = watch_of(signals_interrupts=False)
    assert not ends(watch.hear([TurnBegan("s"), ev.Failed(Failure(reason, "no")), ev.TurnEnded()]))
    assert stare(watch, IDLE, 0, HOUR) == [ev.DialogChanged(f"{kind}: no")]
    assert ends(watch.hear([TurnBegan("s"), ev.TurnEnded("yes")])) == [ev.TurnEnded("yes")]


def test_a_dropped_prompt_fails_only_a_turn_that_never_began():
    dropped = PromptDropped(Failure(Reason.REFUSED, "A hook rejected it."))

    assert watch_of().hear([dropped]) == [ev.Failed(dropped.failure), ev.TurnEnded()]
    assert watch_of().hear([TurnBegan("s"), dropped]) == [ev.SessionOpened("s")]
