"""The parts of a run that can be read."""

from enum import StrEnum


class View(StrEnum):
    EVENTS = "events"
    OUTPUT = "output"
    STRUCTURED_OUTPUT = "structured_output"
    STDERR = "stderr"
    PROMPT = "prompt"
    DETAILS = "details"
    """As JSON: a result's lists and error, or a live run's approval request."""
    COMMANDS = "commands"
    DIFF = "diff"
    SCREEN = "screen"
    LOG = "log"


WINDOW_VIEWS = (View.SCREEN, View.LOG)
