"""ACP agents that have no driver of their own. An opt-in suite runs them as an operator would."""

import shlex
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from tests.rig.clis import Pin, pinned_executable
from tests.rig.configs import DUMMY_KEY, Setup
from tests.rig.homes import Sandbox


@dataclass(frozen=True)
class Guest:
    pin: Pin
    arguments: tuple[str, ...]
    configure: Callable[[Setup, Sandbox], dict[str, str]]


def _vibe(setup: Setup, box: Sandbox) -> dict[str, str]:
    models = "".join(
        f'[[models]]\nname = "{name}"\nprovider = "local"\nalias = "{name}"\n'
        for name in ("mock", "mock-2")
    )
    config = f"""\
enable_telemetry = false
enable_update_checks = false
active_model = "mock"
[[providers]]
name = "local"
api_base = "{setup.url}/v1"
api_key_env_var = "LOCAL_KEY"
{models}"""
    setup.write(".vibe/config.toml", config)
    return setup.key("LOCAL_KEY")


def _cline(setup: Setup, box: Sandbox) -> dict[str, str]:
    env = {"CLINE_NO_AUTO_UPDATE": "1"}
    if setup.signed_in:
        kind = "openai-compatible"
        flags = f"--provider {kind} --apikey {DUMMY_KEY} --modelid mock --baseurl {setup.url}/v1"
        command = [box.bin / "cline", "auth", *flags.split()]
        subprocess.run(command, cwd=box.work, env=box.env | env, check=True, capture_output=True)
        env |= {"CLINE_PROVIDER": kind, "CLINE_API_KEY": DUMMY_KEY}
    return env


def _kilo(setup: Setup, box: Sandbox) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "models": {"mock": {}, "mock-2": {}},
        "options": {"baseURL": f"{setup.url}/v1", "apiKey": DUMMY_KEY},
    }
    config = {
        "autoupdate": False,
        "share": "disabled",
        "model": "local/mock",
        "small_model": "local/mock",
        "enabled_providers": ["local"],
        "permission": {"bash": "ask", "edit": "ask"},  # or it runs commands unasked
        "provider": {"local": provider},
    }
    setup.write(".config/kilo/kilo.json", config)
    return {
        "KILO_DISABLE_MODELS_FETCH": "1",
        "KILO_TELEMETRY_LEVEL": "off",
        "KILO_DISABLE_AUTOUPDATE": "1",
    }


GUESTS = {
    "vibe": Guest(Pin("mistral-vibe", "3.0.2", "3.0.2", "bin/vibe-acp", python="3.12"), (), _vibe),
    "cline": Guest(
        Pin("@cline/cli-{platform}", "3.0.76", "3.0.76", "@cline/cli-{platform}/bin/cline"),
        ("--acp",),
        _cline,
    ),
    "kilo": Guest(
        Pin("@kilocode/cli-{platform}", "7.7.9", "7.7.9", "@kilocode/cli-{platform}/bin/kilo"),
        ("acp",),
        _kilo,
    ),
}


def add_guest(box: Sandbox, name: str, model_url: str) -> str:
    """Sets the agent up in the box, and returns the value for `AGENTNAVE_ACP_<NAME>`."""
    guest, link = GUESTS[name], box.bin / name
    link.symlink_to(pinned_executable(name, guest.pin).resolve())
    setup = Setup(box.home, box.work, f"{model_url}/{name}", True, False, 0)
    box.env |= guest.configure(setup, box)
    return shlex.join((str(link), *guest.arguments))
