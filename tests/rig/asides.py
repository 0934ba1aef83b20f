"""Two CLIs put things in the wrong place in a conversation, inside `<system-reminder>` tags.

Claude Code appends its reminders to a tool's output, a message that joined the turn among them.
CodeBuddy drops a call of a tool that it did not offer, and reports it in the user's name.
"""

import re
from collections.abc import Iterable, Iterator

from tests.rig.conversation import ToolOutput, UserText

_REMINDER = re.compile(r"\s*<system-reminder>(.*?)</system-reminder>", re.DOTALL)
_JOINED_MESSAGE = "The user sent a new message"
_DROPPED_CALL = re.compile(
    r'<system-reminder data-role="error-recovery">.*?(You attempted to call a tool named "(.*?)"'
    r"[^\n]*)",
    re.DOTALL,
)


def untangled(history: Iterable[UserText | ToolOutput]) -> Iterator[UserText | ToolOutput]:
    for entry in history:
        if isinstance(entry, ToolOutput):
            yield ToolOutput(entry.tool, _REMINDER.sub("", entry.text))
            reminders = _REMINDER.findall(entry.text)
            yield from (UserText(text) for text in reminders if _JOINED_MESSAGE in text)
        elif dropped := _DROPPED_CALL.match(entry.text):
            yield ToolOutput(dropped[2], dropped[1])
        else:
            yield entry
