"""The versions of the CLIs that the rig can run, and where it keeps them.

A version is `pinned`, `oldest`, `newest` (the registry's latest when it was installed), or a
package's own version number. Where none is named, $RIG_VERSION chooses; the default is `pinned`.
If $RIG_VERSION_OF names a provider, that choice is for it alone, and the others stay pinned.
"""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from tests.rig.isolation import require_isolation


@dataclass(frozen=True)
class Pin:
    package: str
    package_version: str
    version: str | None  # what the CLI itself reports; None if the package does not tell
    entry: str  # under node_modules; {platform} is npm's name for this machine
    needs_new_node: bool = False  # it runs on `NODE`, in place of the machine's own
    python: str | None = None  # for a PyPI package, whose `entry` is under a virtual environment

    @property
    def spec(self) -> str:
        return f"{self.package}@{self.package_version}"

    def at(self, package_version: str) -> "Pin":
        """The same CLI from another version of its package."""
        if package_version == self.package_version:
            return self
        version = package_version if self.version == self.package_version else None
        return replace(self, package_version=package_version, version=version)


PINS = {
    "claude": Pin(
        "@anthropic-ai/claude-code",
        "2.1.358",
        "2.1.358",
        "@anthropic-ai/claude-code-{platform}/claude",
    ),
    "codex": Pin("@openai/codex", "0.177.3", "0.177.3", "@openai/codex/bin/codex.js"),
    "copilot": Pin("@github/copilot", "1.0.102", "1.0.102", "@github/copilot-{platform}/copilot"),
    "grok": Pin(
        "@xai-official/grok", "1.0.41", "1.0.41", "@xai-official/grok-{platform}/bin/grok.br"
    ),
    "codebuddy": Pin(
        "@tencent-ai/agent-sdk", "0.3.201", "2.117.0", "@tencent-ai/agent-sdk/cli/bin/codebuddy"
    ),
    "kimi": Pin(
        "@moonshot-ai/kimi-code",
        "2.1.0",
        "2.1.0",
        "@moonshot-ai/kimi-code/dist/main.mjs",
        needs_new_node=True,
    ),
    "opencode": Pin("opencode-ai", "1.19.5", "1.19.5", "opencode-{platform}/bin/opencode"),
    "gemini": Pin("@google/gemini-cli", "0.72.0", "0.72.0", "@google/gemini-cli/bundle/gemini.js"),
    "qwen": Pin(
        "@qwen-code/qwen-code",
        "0.24.4",
        "0.24.4",
        "@qwen-code/qwen-code/cli-entry.js",
        needs_new_node=True,
    ),
}
PROVIDERS = tuple(PINS)
NODE = Pin("node-{platform}", "22.24.0", "22.24.0", "node-{platform}/bin/node")
# What the live tests need besides the CLIs. Only the suite's alpha knows the stateless protocol.
OTHER_PINS = {
    "node": NODE,
    "conformance": Pin(
        "@modelcontextprotocol/conformance",
        "0.2.0-alpha.12",
        None,
        "@modelcontextprotocol/conformance/dist/index.js",
    ),
    "mcp-client": Pin(
        "@modelcontextprotocol/client", "2.6.0", None, "@modelcontextprotocol/client/dist/index.mjs"
    ),
}

# Package versions. A provider that is not listed has no older version than its pinned one.
OLDEST = {
    "claude": "2.1.222",
    "codex": "0.152.0",
    "copilot": "1.0.88",
    "grok": "1.0.5",
    "kimi": "2.1.0",
    "opencode": "1.18.11",
    "gemini": "0.58.0",
    "qwen": "0.24.4",
}


def rig_directory() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("RIG_DIR") or Path(cache, "agentnave-rig")).resolve()


def pinned_link(name: str, pin: Pin) -> Path:
    """Where a pinned program is. An install makes this link last, so it shows a complete one.

    Each release has a folder of its own, so checkouts with different pins can share one rig.
    """
    return rig_directory() / "pinned" / f"{name}-{pin.package_version}" / name


def is_installed() -> bool:
    return all(pinned_link(name, pin).exists() for name, pin in (PINS | OTHER_PINS).items())


def pinned_executable(name: str, pin: Pin) -> Path:
    if not (link := pinned_link(name, pin)).exists():
        raise RuntimeError(f"The pinned {name} is missing: run `python -m tests.rig install`.")
    return link


def chosen_version(version: str | None = None) -> str:
    version = version or os.environ.get("RIG_VERSION") or "pinned"
    if not re.fullmatch(r"pinned|oldest|newest|\d[\w.-]*", version):
        raise ValueError(f"{version!r} is not pinned, oldest, newest or a version number.")
    return version


def _version_for(provider: str, version: str | None) -> str:
    is_chosen = os.environ.get("RIG_VERSION_OF", "") in ("", provider)
    return chosen_version(version) if version or is_chosen else "pinned"


def copy_directory(provider: str, version: str) -> Path:
    """The folder of a version other than `pinned`. Its `installed` file names the release."""
    return rig_directory() / "versions" / version / provider


def installed_release(provider: str, version: str) -> str | None:
    note = copy_directory(provider, version) / "installed"
    return note.read_text() if note.exists() else None


def pin_of(provider: str, version: str | None = None) -> Pin:
    """What that version stands for. `newest` is known only once it is installed."""
    if provider not in PINS:
        raise KeyError(f"{provider} is not pinned; the rig has {', '.join(PINS)}")
    pin = PINS[provider]
    match version := _version_for(provider, version):
        case "pinned":
            return pin
        case "oldest":
            return pin.at(OLDEST.get(provider, pin.package_version))
        case "newest":
            if not (release := installed_release(provider, version)):
                raise _missing(provider, version)
            return pin.at(release)
        case _:
            return pin.at(version)


def executable(provider: str, version: str | None = None) -> Path:
    """The rig's copy of a CLI. Raises outside the rig's network namespace."""
    require_isolation()
    version = _version_for(provider, version)
    pin = pin_of(provider, version)
    if pin == PINS[provider]:
        return pinned_executable(provider, pin)
    link = copy_directory(provider, version) / provider
    if installed_release(provider, version) != pin.package_version or not link.exists():
        raise _missing(provider, version)
    return link


def _missing(provider: str, version: str) -> RuntimeError:
    command = f"python -m tests.rig install {version} {provider}"
    return RuntimeError(f"That version of {provider} is missing: run `{command}`.")
