"""opencode, over `opencode acp` and a small plugin that lasts for one run."""

import re
from collections.abc import Mapping, Sequence

from agentnave.adapters.providers.common.arguments import VERSION_PROBE, refuse_flags
from agentnave.adapters.providers.common.levels import CONFINED, EVERY_LEVEL
from agentnave.adapters.providers.common.sandbox import sandbox_for
from agentnave.adapters.providers.opencode.conversation import OpenCodeConversation
from agentnave.adapters.providers.opencode.launch import STAND_IN, environment
from agentnave.application.ports.driver import Conversation, Probe, ProbeOutput
from agentnave.application.ports.launcher import (
    Directory,
    FilePattern,
    LaunchSpec,
)
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.permissions import Grant
from agentnave.domain.provider import (
    Abilities,
    Interrupt,
    ModelInfo,
    OptionKind,
    ProbeResult,
    Profile,
)
from agentnave.domain.request import OptionValue, Request

_MODEL = re.compile(r"^[^\s/]+/\S+$", re.MULTILINE)


class OpenCodeDriver:
    profile = Profile(
        name="opencode",
        executable="opencode",
        options={"model": OptionKind.TEXT, "agent": OptionKind.TEXT},
        access=EVERY_LEVEL,
        uses_our_sandbox=True,
        abilities=Abilities(interrupt=Interrupt.COMPLETE, switch_model=True),
        sign_in="run `opencode auth login`",
        budgets=frozenset({"tool_calls", "tokens", "cost_usd"}),
        tested_version="1.19.5",
        shell_tool="bash",
        oldest_version="1.18.11",
    )

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        self._extra_args = tuple(extra_args)

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return None

    def check(self, request: Request, directory: Directory) -> None:
        if request.access in CONFINED:
            refuse_flags(request, self._extra_args, ("--pure",))
        if request.option("agent") and request.access in CONFINED:
            raise InvalidRequest(
                f"an opencode agent brings its own permissions, so access {request.access} "
                "cannot hold; omit provider_options.agent, or use access inherit or full"
            )

    def open(self, request: Request) -> Conversation:
        env, sandbox = environment(Grant.of(request)), sandbox_for(request, STAND_IN)
        spec = LaunchSpec(("acp", *self._extra_args), env, sandbox=sandbox)
        return OpenCodeConversation(spec, request)

    def probes(self) -> Sequence[Probe]:
        return [VERSION_PROBE, Probe(LaunchSpec(("models",)), _usable_models)]

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        """Its sessions are rows in a database."""
        return None


def _usable_models(output: ProbeOutput) -> ProbeResult:
    """It lists the models of the providers that it can reach, which is what signing in gives."""
    models = tuple(map(ModelInfo, _MODEL.findall(output.stdout)))
    return ProbeResult(signed_in=bool(models) if output.exit_code == 0 else None, models=models)
