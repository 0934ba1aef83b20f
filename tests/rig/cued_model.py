"""A scripted model for prompts in plain prose, such as the manual's."""

from dataclasses import replace

from tests.rig.conversation import Answer, Failure, Request, ToolOutput, UserText
from tests.rig.model import ScriptedModel


class CuedModel(ScriptedModel):
    """Takes a prompt that holds a cue as if that cue's script followed it."""

    def __init__(self) -> None:
        super().__init__()
        self._scripts: dict[tuple[str, str], str] = {}

    def on(self, provider: str, cue: str, *steps: str) -> None:
        self._scripts[provider, cue] = "\n".join(steps)

    def reply_to(self, request: Request) -> Answer | Failure:
        history = tuple(self._scripted(request.cli, entry) for entry in request.history)
        return super().reply_to(replace(request, history=history))

    def _scripted(self, cli: str, entry: UserText | ToolOutput) -> UserText | ToolOutput:
        for (provider, cue), script in self._scripts.items():
            if provider == cli and isinstance(entry, UserText) and cue in entry.text:
                return UserText(f"{entry.text}\n{script}")
        return entry
