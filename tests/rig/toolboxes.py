"""How each CLI wants its tools called.

Every method is a generator that yields the calls of one script step and is sent their outputs.
"""

import json
import re
import shlex
from collections.abc import Generator

from tests.rig.conversation import Json, Request, ToolCall

Calls = Generator[ToolCall, str, None]

_LONGEST_YIELD_MS = 30_000


class Toolbox:
    """Claude Code's names, from which the others differ."""

    shell_tool, background_option = "Bash", "run_in_background"
    write_tool, write_path = "Write", "file_path"
    read_tool, read_path = "Read", "file_path"

    def __init__(self, request: Request) -> None:
        self.request = request

    def call(self, name: str, arguments: Json) -> Calls:
        yield ToolCall(name, arguments)

    def run(self, command: str, *, background: bool) -> Calls:
        options = {self.background_option: True} if background else {}
        return self.call(
            self.shell_tool, {"command": command, "description": "scripted", **options}
        )

    def write(self, path: str, content: str) -> Calls:
        return self.call(self.write_tool, {self.write_path: path, "content": content})

    def read(self, path: str) -> Calls:
        return self.call(self.read_tool, {self.read_path: path})

    def mcp(self, tool: str, arguments: Json) -> Calls:
        return self.call(self.offered(tool) or tool, arguments)

    def offered(self, tool: str) -> str | None:
        """The offered tool that is `tool`, with or without a prefix."""
        names = self.request.tools
        prefixed = (name for name in names if name.endswith((f"_{tool}", f".{tool}")))
        return tool if tool in names else next(prefixed, None)


def _qualified(tool: str, text: str) -> str:
    """The `server__tool` name under which `text` mentions a bare tool name."""
    found = re.search(rf"[\w-]+__{re.escape(tool)}(?![\w-])", text)
    return found[0] if found else tool


class Claude(Toolbox):
    def mcp(self, tool: str, arguments: Json) -> Calls:
        if "ToolSearch" in self.request.tools:
            # Searched for even when loaded: the steps of a turn must not change as it goes on.
            tool = self.offered(tool) or _qualified(tool, "\n".join(self.request.prompts))
            yield ToolCall("ToolSearch", {"query": f"select:{tool}", "max_results": 1})
        yield from super().mcp(tool, arguments)


class Codebuddy(Toolbox):
    def mcp(self, tool: str, arguments: Json) -> Calls:
        if name := self.offered(tool):
            yield ToolCall(name, arguments)
            return
        found = yield ToolCall("ToolSearch", {"queries": [tool]})
        name = _qualified(tool, found)
        yield ToolCall("DeferExecuteTool", {"toolName": name, "params": arguments})


class Copilot(Toolbox):
    shell_tool = "bash"
    read_tool, read_path = "view", "path"

    def run(self, command: str, *, background: bool) -> Calls:
        options = {"mode": "async"} if background else {"initial_wait": 600}
        return self.call("bash", {"command": command, "description": "scripted", **options})

    def write(self, path: str, content: str) -> Calls:
        return self.call("create", {"path": path, "file_text": content})

    def offered(self, tool: str) -> str | None:
        return next((name for name in self.request.tools if name.endswith(f"-{tool}")), None)


class Grok(Toolbox):
    shell_tool, background_option = "run_terminal_command", "background"
    write_tool = "write"
    read_tool, read_path = "read_file", "target_file"

    def mcp(self, tool: str, arguments: Json) -> Calls:
        found = yield ToolCall("search_tool", {"query": tool})
        while "still connecting" in found:  # it starts the turn without its servers
            yield from self.run("sleep 0.5", background=False)
            found = yield ToolCall("search_tool", {"query": tool})
        yield ToolCall("use_tool", {"tool_name": _qualified(tool, found), "tool_input": arguments})


class Opencode(Toolbox):
    shell_tool = "bash"
    write_tool, write_path = "write", "filePath"
    read_tool, read_path = "read", "filePath"

    def run(self, command: str, *, background: bool) -> Calls:
        # Its shell tool has no background option.
        line = f"({command}) >/dev/null 2>&1 &" if background else command
        return super().run(line, background=False)


class Gemini(Toolbox):
    shell_tool, background_option = "run_shell_command", "is_background"
    write_tool = "write_file"
    read_tool = "read_file"


class Kimi(Toolbox):
    write_path = read_path = "path"


class Vibe(Toolbox):
    def run(self, command: str, *, background: bool) -> Calls:
        return self.call("bash", {"command": command})


class Cline(Toolbox):
    def run(self, command: str, *, background: bool) -> Calls:
        return self.call("run_commands", {"commands": [command]})


class Codex(Toolbox):
    """Catalogue models use "code mode": they call every tool from JavaScript, inside `exec`."""

    def call(self, name: str, arguments: Json) -> Calls:
        yield from self._use(name, arguments)

    def mcp(self, tool: str, arguments: Json) -> Calls:
        return self.call(tool, arguments)

    def run(self, command: str, *, background: bool) -> Calls:
        patience = {"yield_time_ms": 250 if background else _LONGEST_YIELD_MS}
        output = yield from self._use("exec_command", {"cmd": command, **patience})
        # The tool hands back a command that is still running; the other CLIs wait for it.
        running = r'Process running with session ID (\d+)|"session_id": ?(\d+)'
        while not background and (session := re.search(running, output)):
            poll = {"session_id": int(session[1] or session[2]), "chars": "", **patience}
            output = yield from self._use("write_stdin", poll)

    def write(self, path: str, content: str) -> Calls:
        added = "".join(f"+{line}\n" for line in content.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
        if self.offered("apply_patch") or self._in_code_mode():
            yield from self._use("apply_patch", patch)
        else:
            # Models outside the catalogue lack the tool; codex takes this command in its place.
            yield from self.run(f"apply_patch <<'PATCH'\n{patch}PATCH", background=False)

    def read(self, path: str) -> Calls:
        return self.run(f"cat {shlex.quote(path)}", background=False)

    def _in_code_mode(self) -> bool:
        return "functions.exec" in self.request.tools

    def _use(self, name: str, arguments: Json | str) -> Generator[ToolCall, str, str]:
        if self.offered(name) or not self._in_code_mode():
            return (yield ToolCall(self.offered(name) or name, arguments))
        program = (
            f"const name = {json.dumps(name)};"
            " const tool = ALL_TOOLS.find(t => t.name === name || t.name.endsWith('__' + name));"
            f" text(await tools[tool?.name ?? name]({json.dumps(arguments)}));"
        )
        output = yield ToolCall("functions.exec", program)
        while cell := re.match(r"Script running with cell ID (\S+)", output):
            wait = {"cell_id": cell[1], "yield_time_ms": _LONGEST_YIELD_MS}
            output = yield ToolCall("functions.wait", wait)
        return output


_TOOLBOXES = {
    "claude": Claude,
    "codex": Codex,
    "copilot": Copilot,
    "grok": Grok,
    "codebuddy": Codebuddy,
    "opencode": Opencode,
    "gemini": Gemini,
    "kimi": Kimi,
    "vibe": Vibe,
    "cline": Cline,
    "kilo": Opencode,
    "qwen": Gemini,
}


def toolbox_for(request: Request) -> Toolbox:
    return _TOOLBOXES.get(request.cli, Toolbox)(request)
