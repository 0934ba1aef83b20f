"""One exact replacement in a file of a run's directory."""

import re

from agentnave.application.ports.file_editor import FileEditor
from agentnave.application.ports.launcher import ProcessLauncher
from agentnave.application.running.finder import RunFinder
from agentnave.application.running.run import Run
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest, RequestError
from agentnave.domain.policy import Policy

_LINE_END = re.compile(r"\r\n|\r|\n")


class Replacer:
    def __init__(
        self, policy: Policy, finder: RunFinder, launcher: ProcessLauncher, editor: FileEditor
    ) -> None:
        self._policy = policy
        self._finder = finder
        self._launcher = launcher
        self._editor = editor

    async def replace(self, invocation_id: str, path: str, old: str, new: str) -> tuple[str, int]:
        """The file's path from the run's directory, and the line on which the new text starts."""
        if not self._policy.allows(Access.EDIT):
            raise RequestError(
                "replace_in_file is refused, because AGENTNAVE_MAX_ACCESS=read_only. "
                "Ask the user to make the edit, or to raise that setting."
            )
        found = await self._finder.find(invocation_id)
        request = found.invocation.request if isinstance(found, Run) else found.request
        if remote := request.options.remote:
            raise RequestError(
                f"That run's files are on remote {remote}, and replace_in_file edits only "
                "local ones. Ask the agent with send_agent."
            )
        # A run from the journal may have been started under other allowed roots.
        await self._launcher.resolve_directory(request.cwd)
        line = 0

        def change(text: str) -> str:
            nonlocal line
            changed, line = replace_once(text, old, new)
            return changed

        return await self._editor.rewrite(request.cwd, path, change), line


def replace_once(text: str, old: str, new: str) -> tuple[str, int]:
    """Any line end matches any other, and the new lines end as the line that they join does."""
    plain, wanted = _with_plain_ends(text), _with_plain_ends(old)
    if wanted == _with_plain_ends(new):
        raise InvalidRequest("old_text and new_text are the same")
    start = plain.find(wanted)
    if start < 0:
        raise RequestError(
            f"Nothing was changed: {_why_missing(plain, wanted)}. Read the file again, and copy "
            "the text exactly."
        )
    line = plain.count("\n", 0, start) + 1
    if (again := plain.find(wanted, start + 1)) >= 0:
        other = line + plain.count("\n", start, again)
        raise RequestError(
            f"Nothing was changed: old_text occurs more than once, on lines {line} and {other}. "
            "Add neighbouring text to make it unique."
        )
    begin, end = _offset_in(text, start), _offset_in(text, start + len(wanted))
    nearest = _LINE_END.search(text, begin) or _LINE_END.search(text)
    lines = _with_plain_ends(new).replace("\n", nearest[0] if nearest else "\n")
    return text[:begin] + lines + text[end:], line


def _why_missing(text: str, wanted: str) -> str:
    if not text:
        return "the file is empty"
    if " ".join(wanted.split()) in " ".join(text.split()):
        return "the file has old_text only with other indentation, spaces or line breaks"
    return "old_text is not in the file"


def _with_plain_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _offset_in(text: str, plain_offset: int) -> int:
    offset = plain_offset
    for pair in re.finditer("\r\n", text):
        if pair.start() >= offset:
            break
        offset += 1
    return offset
