"""Turning a request into a command line, on which values stay values and prompts stay text."""

import re
from collections.abc import Collection, Iterable, Sequence

from agentnave.application.ports.driver import Probe, ProbeOutput
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.provider import ProbeResult
from agentnave.domain.request import Request

# Leading space does not help: some CLIs strip it first.
_COMMAND = re.compile(r"[\s\ufeff]*(?:[!/#&?:$]|(?:exit|quit)\s*\Z)", re.IGNORECASE)


def option_flags(request: Request, skip: Collection[str] = ()) -> list[str]:
    """The provider options as flags, for a CLI whose flags have the options' names."""
    keys = (key for key in request.options.provider_options if key not in skip)
    return [f"--{key.replace('_', '-')}={request.option(key)}" for key in keys]


def check_choice(request: Request, key: str, choices: Iterable[str]) -> None:
    allowed = sorted(choices)
    if request.option(key) not in (None, *allowed):
        raise InvalidRequest(f"{key} must be one of {', '.join(allowed)}")


def refuse_flags(request: Request, extra_args: Sequence[str], flags: Collection[str]) -> None:
    """Raise if the operator gave one of the flags that conflict with the request's level."""
    for argument in extra_args:
        if (flag := argument.partition("=")[0]) in flags:
            raise InvalidRequest(
                f"{flag} in AGENTNAVE_ARGS_{request.provider.upper()} conflicts with access "
                f'"{request.access}"; use another provider, or ask the user to remove that flag'
            )


def as_plain_text(prompt: str) -> str:
    """Puts a line in front of a prompt that some CLI would take for a command of its own."""
    return f"Task:\n{prompt}" if _COMMAND.match(prompt) else prompt


def _version(output: ProbeOutput) -> ProbeResult:
    found = re.search(r"\d+\.\d+\.\d+", output.stdout[:1000])
    return ProbeResult(version=found[0] if found else None)


VERSION_PROBE = Probe(LaunchSpec(("--version",)), _version)
