"""The pinned CLIs, and where the rig keeps them."""

import os
from dataclasses import dataclass
from pathlib import Path

from tests.rig.isolation import require_isolation


@dataclass(frozen=True)
class Pin:
    package: str
    package_version: str
    version: str  # what the CLI itself reports
    entry: str  # under node_modules; {platform} is npm's name for this machine

    @property
    def spec(self) -> str:
        return f"{self.package}@{self.package_version}"


PINS = {
    "claude": Pin(
        "@anthropic-ai/claude-code",
        "2.1.358",
        "2.1.358",
        "@anthropic-ai/claude-code-{platform}/claude",
    ),
    "codex": Pin("@openai/codex", "0.177.3", "0.177.3", "@openai/codex/bin/codex.js"),
    "grok": Pin(
        "@xai-official/grok", "1.0.41", "1.0.41", "@xai-official/grok-{platform}/bin/grok.br"
    ),
    "codebuddy": Pin(
        "@tencent-ai/agent-sdk", "0.3.201", "2.117.0", "@tencent-ai/agent-sdk/cli/bin/codebuddy"
    ),
    "opencode": Pin("opencode-ai", "1.19.5", "1.19.5", "opencode-{platform}/bin/opencode"),
    "gemini": Pin("@google/gemini-cli", "0.72.0", "0.72.0", "@google/gemini-cli/bundle/gemini.js"),
}
PROVIDERS = tuple(PINS)


def rig_directory() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("RIG_DIR") or Path(cache, "agentnave-rig")).resolve()


def stamp_file() -> Path:
    """Written last by an install, so an interrupted one never passes for complete."""
    return rig_directory() / "installed"


def stamp() -> str:
    return "".join(f"{provider} {pin.spec} {pin.entry}\n" for provider, pin in PINS.items())


def is_installed() -> bool:
    return (
        stamp_file().exists()
        and stamp_file().read_text() == stamp()
        and all((rig_directory() / "bin" / provider).exists() for provider in PINS)
    )


def executable(provider: str) -> Path:
    """The pinned copy of a CLI. Raises outside the rig's network namespace."""
    require_isolation()
    if provider not in PINS:
        raise KeyError(f"{provider} is not pinned; the rig has {', '.join(PINS)}")
    if not is_installed():
        raise RuntimeError("The pinned CLIs are missing: run `python -m tests.rig install`.")
    return rig_directory() / "bin" / provider
