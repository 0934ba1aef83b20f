"""Pairs each command's start with its end. A finished one waits here only until it is stored."""

from dataclasses import dataclass

from agentnave.domain import events as ev
from agentnave.domain import limits
from agentnave.domain.evidence import CommandRun, CommandSummary, LastCommand
from agentnave.domain.text import shortened, start_and_end

_MOST_OPEN = 256
_CHARS_OF_THE_REST = 100
_MOST_UNSAVED_CHARS = 32 * limits.MIB
# The sandbox names a command by this much of its start, with its spaces folded.
_NAMED_CHARS = 300
# An approval may show a command quoted, as the argument of a shell.
_NO_QUOTES = str.maketrans("", "", "'\"\\")


@dataclass(slots=True)
class _OpenCommand:
    call_id: str
    command: str
    began: float
    may_run: bool = True
    """False while it waits for an approval, and once it is denied."""
    exit: ev.CommandExited | None = None


class CommandLog:
    def __init__(self) -> None:
        self._open: list[_OpenCommand] = []
        self._held_early: set[str] = set()
        """Some CLIs ask about a command before they report its start."""
        self._cut_off: set[str] = set()
        """The ids of the commands that were listed without an end, which may yet be reported."""
        self._unsaved: list[CommandRun] = []
        self.unsaved_chars = 0
        self._last: CommandRun | None = None
        self._failed = 0
        self.total = 0
        self.dropped = 0
        """The commands that came while too many were waiting to be stored."""

    @property
    def summary(self) -> CommandSummary | None:
        if (last := self._last) is None:
            return None
        return CommandSummary(self.total, self._failed, LastCommand(last.command, last.exit_code))

    def take_unsaved(self) -> list[CommandRun]:
        unsaved, self._unsaved, self.unsaved_chars = self._unsaved, [], 0
        return unsaved

    def on_start(self, event: ev.ToolStarted, seconds: float) -> None:
        if len(self._open) >= _MOST_OPEN:
            self._close_unfinished(self._open.pop(0), seconds)
        self._open.append(opened := _OpenCommand(event.call_id, event.detail, seconds))
        if self._held_early and event.detail in self._held_early:
            self._held_early.remove(event.detail)
            opened.may_run = False

    def on_end(self, event: ev.ToolEnded, seconds: float) -> None:
        # From the newest, since some models give every call the same id.
        place = len(self._open) - 1
        while place >= 0 and self._open[place].call_id != event.call_id:
            place -= 1
        if place >= 0:
            self._add(self._open.pop(place), event, seconds)
        elif event.call_id in self._cut_off:
            self._cut_off.remove(event.call_id)
        else:
            self._add(_OpenCommand("", "", seconds), event, seconds)

    def on_exit(self, event: ev.CommandExited) -> None:
        """If it is unclear which command has exited, none gets the code."""
        running = [(one, _name_of(one.command)) for one in self._open if one.may_run]
        named = [one for one, name in running if name == event.command]
        named = named or [one for one, name in running if _are_alike(name, event.command)]
        if len({one.command for one in named}) == 1:
            next((one for one in named if one.exit is None), named[-1]).exit = event

    def hold(self, command: str) -> None:
        """It waits for an approval, or has been denied. An empty one means the latest."""
        if found := self._find(command):
            found.may_run = False
        elif len(self._held_early) < _MOST_OPEN:
            self._held_early.add(command)

    def release(self, command: str, seconds: float) -> None:
        """It has been approved. The time that it waited is no part of its duration."""
        self._held_early.discard(command)
        if found := self._find(command):
            found.may_run, found.began = True, seconds

    def end_turn(self, seconds: float) -> None:
        unfinished, self._open, self._held_early = self._open, [], set()
        if unfinished:
            self._cut_off = {one.call_id for one in unfinished if one.may_run}
        for one in unfinished:
            self._close_unfinished(one, seconds)

    def _find(self, command: str) -> _OpenCommand | None:
        same = [one for one in self._open if command in ("", one.command)]
        bare = command.translate(_NO_QUOTES)
        alike = same or [
            one for one in self._open if _are_alike(one.command.translate(_NO_QUOTES), bare)
        ]
        return alike[-1] if alike else None

    def _close_unfinished(self, one: _OpenCommand, seconds: float) -> None:
        if one.may_run:
            self._add(one, ev.ToolEnded(""), seconds)

    def _add(self, one: _OpenCommand, end: ev.ToolEnded, now: float) -> None:
        code, seconds = end.exit_code, now - one.began
        if one.exit:
            code, seconds = one.exit.exit_code, one.exit.seconds
        command, output = one.command, end.output
        if len(command) + len(output) > limits.COMMAND_OUTPUT_CHARS:
            command = shortened(command, limits.COMMAND_CHARS)
            output = start_and_end(output, limits.COMMAND_OUTPUT_CHARS)
        self._last = CommandRun(command, code, seconds, output)
        self.total += 1
        self._failed += end.failed if code is None else code != 0
        if self.unsaved_chars > _MOST_UNSAVED_CHARS:
            self.dropped += 1
        else:
            self._unsaved.append(self._last)
            self.unsaved_chars += len(command) + len(output) + _CHARS_OF_THE_REST


def _are_alike(one: str, other: str) -> bool:
    """A CLI may add a prefix to a command, or put a wrapper around it."""
    return bool(one and other) and (one in other or other in one)


def _name_of(command: str) -> str:
    return " ".join(command[: 2 * _NAMED_CHARS].split())[:_NAMED_CHARS]
