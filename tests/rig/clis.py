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

# Package versions. A provider that is not listed has no older version than its pinned one.
OLDEST = {
    "claude": "2.1.222",
    "codex": "0.152.0",
    "grok": "1.0.5",
    "opencode": "1.18.11",
    "gemini": "0.58.0",
}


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
        if not is_installed():
            raise RuntimeError("The pinned CLIs are missing: run `python -m tests.rig install`.")
        return rig_directory() / "bin" / provider
    link = copy_directory(provider, version) / provider
    if installed_release(provider, version) != pin.package_version or not link.exists():
        raise _missing(provider, version)
    return link


def _missing(provider: str, version: str) -> RuntimeError:
    command = f"python -m tests.rig install {version} {provider}"
    return RuntimeError(f"That version of {provider} is missing: run `{command}`.")
