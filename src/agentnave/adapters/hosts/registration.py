"""Builds the registration that `--print-config` prints. Nothing is written to any file."""

import math
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from agentnave.adapters.hosts.table import NAME, Host, ServerEntry
from agentnave.adapters.posix.keeper.environment import inherited
from agentnave.settings import PREFIX, Settings

_COMMAND = "agentnave-mcp"
# A host's time-out must also cover the work around the wait.
_MARGIN_SECONDS = 60
_NOT_CARRIED = ("HTTP", "HTTP_TOKEN", "INVOCATION")

_NEEDED_BY_PROVIDERS = re.compile(
    r"(ANTHROPIC|CLAUDE|OPENAI|CODEX|XAI|GROK|GEMINI|GOOGLE|CODEBUDDY|OPENCODE|OPENROUTER|XDG)_\w+"
    r"|(COPILOT|KIMI|QWEN|DASHSCOPE|BAILIAN)_\w+"
    r"|(?i:(HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|(WAYLAND_)?DISPLAY",
    re.ASCII,
)
# Like the markers that `inherited` drops, these are set only because a coding CLI is running.
_SET_BY_A_SESSION = re.compile(
    r"SESSION_ID|MESSAGING|ENTRYPOINT|PROJECT_DIR|_PID$|_CLI$|SANDBOX|^COPILOT_CLI_"
)
_EXPANDED = re.compile(r"\$[\w{]|\{(env|file):")


@dataclass(frozen=True, slots=True)
class Registration:
    text: str
    advice: str
    """For the person, not for the host."""


def register(
    host: Host, settings: Settings, environ: Mapping[str, str], flags: Mapping[str, str]
) -> Registration:
    server = server_entry(host, _own_command(), settings, environ, flags)
    advice = "".join(f"{line}\n" for line in _advice(host, settings, server, environ))
    return Registration(host.registration(server), advice)


def server_entry(
    host: Host,
    command: Sequence[str],
    settings: Settings,
    environ: Mapping[str, str],
    flags: Mapping[str, str],
) -> ServerEntry:
    wait = _wait(host, settings)
    chosen = {"MAX_OUTPUT_CHARS": str(host.reply_chars)} if host.reply_chars else {}
    chosen |= _given(settings, environ, flags)
    chosen["MAX_WAIT_SECONDS"] = f"{wait:g}"
    # The server would refuse to start with a name that is no provider.
    if excluded := {host.name, *settings.excluded_providers}.intersection(settings.providers):
        chosen["EXCLUDED_PROVIDERS"] = ",".join(sorted(excluded))
    return ServerEntry(
        command[0],
        command[1:],
        {PREFIX + name: text for name, text in sorted(chosen.items())},
        _wanted_variables(settings, environ),
        timeout_seconds=math.ceil(wait) + _MARGIN_SECONDS,
        search_path=environ.get("PATH", os.defpath),
    )


def _wait(host: Host, settings: Settings) -> float:
    wait = settings.max_wait_seconds or host.wait_seconds
    return min(wait, host.longest_timeout - _MARGIN_SECONDS) if host.longest_timeout else wait


def _given(
    settings: Settings, environ: Mapping[str, str], flags: Mapping[str, str]
) -> dict[str, str]:
    """The settings that the user gave as variables or flags, to be copied into the registration."""
    variables = {n[len(PREFIX) :].upper(): t for n, t in environ.items() if n.startswith(PREFIX)}
    given = {
        name: text.strip()
        for name, text in {**variables, **flags}.items()
        if text.strip() and name not in _NOT_CARRIED and PREFIX + name not in settings.unknown_names
    }
    # The host starts the server in another directory.
    for provider, path in settings.bin.items():
        if os.sep in path:
            given[f"BIN_{provider.upper()}"] = os.path.abspath(path)
    return given


def _own_command() -> list[str]:
    """The command that starts this server. Links stay, since an upgrade may move their targets."""
    if os.path.basename(sys.argv[0]) == _COMMAND:
        return [os.path.abspath(sys.argv[0])]
    # Without -P, files in whatever project the host has open could replace our imports.
    return [sys.executable, "-P", "-m", "agentnave.mcp_server"]


def _wanted_variables(settings: Settings, environ: Mapping[str, str]) -> list[str]:
    """The names of the user's variables that providers need.

    Only variables that are set are named, because Gemini CLI would pass on an unset one as an empty
    key.
    """
    return sorted(
        name
        for name in inherited(environ, settings.withhold_env)
        if _NEEDED_BY_PROVIDERS.fullmatch(name) and not _SET_BY_A_SESSION.search(name)
    )


def _advice(
    host: Host, settings: Settings, server: ServerEntry, environ: Mapping[str, str]
) -> Iterator[str]:
    if not host.file:
        yield f"Run that in a shell, then restart {host.title}. It replaces any earlier one."
    else:
        yield f"Merge that into {located(host, host.file, environ)}, then restart {host.title}."
        if host.removal:
            yield f"If {NAME} is there already, first run `{host.removal}`: two break the file."
        else:
            yield f'If "{NAME}" is there already, replace that entry.'
    if not host.was_run:
        yield f"This follows the documentation of {host.title}, and was never run there."
    yield from host.notes
    if settings.http:
        yield f"{PREFIX}HTTP is left out, since this registration is for stdio."
    yield from _advice_on_waits(host, settings, server)
    for name, text in {"The command's path": server.command, **server.settings}.items():
        if _EXPANDED.search(text):
            yield f"{name} holds what looks like a variable, which the host may expand."
    if host.approval:
        file, rule = host.approval
        yield (
            f"{host.title} asks before each call. For unattended use, once only, merge this into "
            f"{located(host, file, environ)}:"
        )
        yield rule


def _advice_on_waits(host: Host, settings: Settings, server: ServerEntry) -> Iterator[str]:
    asked = settings.max_wait_seconds or 0
    if asked > (wait := _wait(host, settings)):
        yield f"Waits are cut to {wait:g} s, to fit the longest time-out of {host.title}."
    if host.can_register_timeout or asked <= host.wait_seconds:
        return
    if host.timeout_variable:
        yield f"Start {host.title} with {host.timeout_variable}={server.timeout_seconds * 1000}."
    else:
        yield f"This cannot set the time-out of {host.title}, which may end so long a wait early."


def located(host: Host, file: str, environ: Mapping[str, str]) -> str:
    """Where the host, and so its own commands, will look for that file."""
    if host.moved_by and (folder := environ.get(host.moved_by[0])):
        return folder.rstrip("/") + file.removeprefix(host.moved_by[1])
    return file
