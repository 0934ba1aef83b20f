"""Point each CLI at the scripted model: write its user config, and return its variables."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.rig.clis import rig_directory
from tests.rig.conversation import Json
from tests.rig.model import ECHOED_HEADER

DUMMY_KEY = "dummy-key"
_QUICK_RETRIES = Path(__file__).with_name("quick_retries.cjs")

# Two usable models each, as the CLI's own model option spells them. The first is the default.
MODELS = {
    "claude": ("claude-sonnet-4-6", "claude-opus-4-6"),
    "codex": ("mock", "mock-2"),
    "copilot": ("mock", "mock-2"),
    "grok": ("mock", "mock-2"),
    "codebuddy": ("mock", "mock-2"),
    "kimi": ("mock", "mock-2"),
    "opencode": ("mock/mock", "mock/mock-2"),
    "gemini": ("mock", "mock-2"),
    "qwen": ("mock", "mock-2"),
}


@dataclass(frozen=True)
class Setup:
    home: Path
    work: Path
    url: str
    signed_in: bool
    permissive: bool
    retries: int
    context_tokens: int | None = None

    def write(self, name: str, content: str | Json) -> None:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def key(self, name: str) -> dict[str, str]:
        return {name: DUMMY_KEY} if self.signed_in else {}


def _claude(setup: Setup) -> dict[str, str]:
    settings: Json = {"model": MODELS["claude"][0]}
    if setup.permissive:
        settings["permissions"] = {"allow": ["Bash", "Write", "Edit"]}
    setup.write(".claude/settings.json", settings)
    # The interactive mode would otherwise stop at three dialogs.
    answered_dialogs = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY]},
        "projects": {str(setup.work): {"hasTrustDialogAccepted": True}},
    }
    setup.write(".claude.json", answered_dialogs)
    return {
        "ANTHROPIC_BASE_URL": setup.url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": str(setup.retries),
        **setup.key("ANTHROPIC_API_KEY"),
    }


def _codex(setup: Setup) -> dict[str, str]:
    access = 'sandbox_mode = "danger-full-access"\napproval_policy = "never"\n'
    window = f"model_context_window = {setup.context_tokens}\n" if setup.context_tokens else ""
    config = f"""\
model = "{MODELS["codex"][0]}"
model_provider = "mock"
check_for_update_on_startup = false
{window}{access if setup.permissive else ""}
[analytics]
enabled = false  # an offline exit would linger for 5 s

[features]
plugins = false

[model_providers.mock]
name = "mock"
base_url = "{setup.url}/v1"
env_key = "MOCK_API_KEY"
request_max_retries = 0  # these are silent, and multiply the ones below
stream_max_retries = {setup.retries}
"""
    setup.write(".codex/config.toml", config)
    return setup.key("MOCK_API_KEY")


def _copilot(setup: Setup) -> dict[str, str]:
    provider = {
        "COPILOT_PROVIDER_BASE_URL": f"{setup.url}/v1",
        "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
        "COPILOT_MODEL": MODELS["copilot"][0],
        "COPILOT_OFFLINE": "true",
    }
    if not setup.retries:  # it has no setting for that, but obeys the header that comes back
        provider["COPILOT_PROVIDER_HEADERS"] = f"{ECHOED_HEADER}: false"
    # It would unpack 235 MB into each new HOME.
    packages = str(rig_directory() / "copilot-packages")
    own = {"COPILOT_PKG_CACHE_HOME": packages, "COPILOT_AUTO_UPDATE": "false"}
    return own | (provider if setup.signed_in else {})


def _grok(setup: Setup) -> dict[str, str]:
    sections = [f'[models]\ndefault = "{MODELS["grok"][0]}"\n']
    window = f"context_window = {setup.context_tokens}\n" if setup.context_tokens else ""
    for model in MODELS["grok"]:
        sections.append(
            f'[model.{model}]\nmodel = "{model}"\n'
            f'base_url = "{setup.url}/v1"\napi_key = "{DUMMY_KEY}"\n{window}'
        )
    if not setup.signed_in:
        sections.clear()  # a custom model would count as being signed in
    if setup.permissive:
        sections.append('[ui]\npermission_mode = "always-approve"\n')
    # Any first start would add this to the file.
    sections.append("[marketplace]\ndefault_skills_installs_purged = true\n")
    setup.write(".grok/config.toml", "\n".join(sections))
    return {
        "GROK_DISABLE_AUTOUPDATER": "1",
        "GROK_MAX_RETRIES": str(setup.retries),
        "GROK_TURN_TRANSIENT_RETRY": "0",  # or it repeats the whole round of retries, for a minute
    }


def _codebuddy(setup: Setup) -> dict[str, str]:
    if setup.permissive:
        allowed = {"permissions": {"allow": ["Bash", "Write", "Edit"]}}
        setup.write(".codebuddy/settings.json", allowed)
    return {
        "CODEBUDDY_BASE_URL": f"{setup.url}/v1",
        "CODEBUDDY_MODEL": MODELS["codebuddy"][0],
        "CODEBUDDY_SKIP_BUILTIN_MARKETPLACE": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
        **setup.key("CODEBUDDY_API_KEY"),
    }


def _kimi(setup: Setup) -> dict[str, str]:
    mode = 'default_permission_mode = "yolo"\n' if setup.permissive else ""
    provider = f'type = "openai"\nbase_url = "{setup.url}/v1"\napi_key = "{DUMMY_KEY}"\n'
    models = "".join(
        f'[models.{model}]\nprovider = "mock"\nmodel = "{model}"\n'
        f"max_context_size = {setup.context_tokens or 1_000_000}\n"
        for model in MODELS["kimi"]
    )
    config = f'default_model = "{MODELS["kimi"][0]}"\n{mode}[providers.mock]\n{provider}{models}'
    setup.write(".kimi-code/config.toml", config if setup.signed_in else "")
    return {
        "KIMI_DISABLE_TELEMETRY": "1",
        "KIMI_CODE_NO_AUTO_UPDATE": "1",
        "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": str(setup.retries + 1),
    }


def _opencode(setup: Setup) -> dict[str, str]:
    config: Json = {"model": MODELS["opencode"][0], "enabled_providers": ["mock"]}
    config["$schema"] = "https://opencode.ai/config.json"  # or any start would add it
    if setup.signed_in:
        limit = {"context": setup.context_tokens, "output": 4000}
        facts = {"limit": limit} if setup.context_tokens else {}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{setup.url}/v1", "apiKey": DUMMY_KEY},
            "models": {model.removeprefix("mock/"): facts for model in MODELS["opencode"]},
        }
        config["provider"] = {"mock": provider}
    if setup.permissive:
        config["permission"] = {"bash": "allow", "edit": "allow", "external_directory": "allow"}
    setup.write(".config/opencode/opencode.json", config)
    # It installs its plugin package at every start unless a lock file says that it has.
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    setup.write(".config/opencode/package-lock.json", lock)
    (setup.home / ".config/opencode/node_modules").mkdir(exist_ok=True)
    return {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
    }


def _gemini(setup: Setup) -> dict[str, str]:
    """The folder is left untrusted, as a user's new one is: pass --skip-trust."""
    settings: Json = {
        "model": {"name": MODELS["gemini"][0]},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {
            "enableAutoUpdate": False,
            "enableAutoUpdateNotification": False,
            "maxAttempts": setup.retries + 1,
        },
    }
    # With no type chosen, its ACP mode takes the base address for a gateway that needs no key.
    settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
    if setup.permissive:
        settings["tools"] = {"allowed": ["run_shell_command", "write_file", "replace"]}
    setup.write(".gemini/settings.json", settings)
    return {
        "GOOGLE_GEMINI_BASE_URL": setup.url,
        "GEMINI_CLI_NO_RELAUNCH": "true",
        **setup.key("GEMINI_API_KEY"),
    }


def _qwen(setup: Setup) -> dict[str, str]:
    settings: Json = {
        "$version": 4,  # or any start would add it
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "model": {"generationConfig": {"maxRetries": setup.retries, "contextWindowSize": 10**6}},
        "memory": {"enableManagedAutoMemory": False},
        # Its default mode has the model judge each call.
        "tools": {"approvalMode": "yolo" if setup.permissive else "default"},
    }
    if setup.permissive:
        settings["permissions"] = {"allow": ["Bash", "Edit"]}
    setup.write(".qwen/settings.json", settings)
    return {
        "OPENAI_BASE_URL": f"{setup.url}/v1",
        "OPENAI_MODEL": MODELS["qwen"][0],
        "QWEN_CODE_NO_RELAUNCH": "true",
        "NODE_OPTIONS": f"--require={json.dumps(str(_QUICK_RETRIES))}",
        **setup.key("OPENAI_API_KEY"),
    }


CONFIGURE: dict[str, Callable[[Setup], dict[str, str]]] = {
    "claude": _claude,
    "codex": _codex,
    "copilot": _copilot,
    "grok": _grok,
    "codebuddy": _codebuddy,
    "kimi": _kimi,
    "opencode": _opencode,
    "gemini": _gemini,
    "qwen": _qwen,
}
