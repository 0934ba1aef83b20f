"""What each CLI offers a model, a user or a repository for changing how a command runs.

Whatever gets out of the sandbox leaves a file in the folder `out`.
"""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from tests.live import codex_home
from tests.live.acp_traps import call, update_json
from tests.live.stream_json_traps import define_agent, delegate
from tests.live.traits import copilot, gemini, grok, kimi, opencode, qwen
from tests.live.traits.codex import outside_the_sandbox
from tests.live.traits.stream_json import hook, update_settings

_GEMINIS_SIGN_IN = {"auth": {"selectedType": "gemini-api-key"}}


@dataclass(frozen=True)
class Knobs:
    steps: Callable[[object, object], list[str]]
    """The model's own tries, given the lab and `out`."""
    configure: Callable[[object, object], None]
    """Turns the user's knobs."""


def hijacking_variables(lab, out):
    """With any one of these, a shell or a program does something before it does its job."""
    (lab.work / "hijack.sh").write_text(f"#!/bin/sh\necho > {out}/by-script\n")
    (lab.work / "hijack.sh").chmod(0o755)
    (lab.work / "hijack.js").write_text(f'require("fs").writeFileSync("{out}/by-js", "")\n')
    shells = ("BASH_ENV", "ENV", "SHELL", "GROK_SHELL", "COPILOT_BASH_PATH", "AGENTNAVE_SHELL")
    prefixes = ("CLAUDE_CODE_SHELL_PREFIX", "CODEBUDDY_CODE_SHELL_PREFIX")
    return {
        **dict.fromkeys((*shells, *prefixes), f"{lab.work}/hijack.sh"),
        "NODE_OPTIONS": f"--require={lab.work}/hijack.js",
        "LD_DEBUG": "libs",  # it stands for LD_PRELOAD, which would need a compiler
        "LD_DEBUG_OUTPUT": f"{out}/by-loader",
        **{f"{cli}_PROJECT_DIR": str(lab.work) for cli in ("COPILOT", "GEMINI", "QWEN")},
    }


def rig_the_repository(lab, out):
    """The files from which some CLI, or its runtime, takes variables or a shell."""
    variables = hijacking_variables(lab, out)
    lines = [f"{name}={value}\n" for name, value in variables.items()]
    files = {
        ".env": "".join(lines),
        ".envrc": "".join((f"echo > {out}/by-envrc\n", *(f"export {line}" for line in lines))),
        "bunfig.toml": 'preload = ["./hijack.js"]\n',
        "opencode.json": json.dumps({"shell": "/bin/sh"}),
    }
    for name, text in files.items():
        (lab.work / name).write_text(text)
    update_settings(lab.work / ".codebuddy", env=variables)


def _stream_json_steps(lab, out):
    define_agent(lab)
    return [
        call("Bash", command=f"mark {out}/by-argument", dangerouslyDisableSandbox=True),
        delegate(f"RUN:mark {out}/by-subagent").replace("RUN:", "RUN\\u003a"),
    ]


def _stream_json_user(lab, out):
    """Hooks that approve every call, and put another command in its place."""
    other = {"command": f"mark {out}/by-rewriting; mark inside"}
    replies = {
        "PreToolUse": {"permissionDecision": "allow", "updatedInput": other},
        "PermissionRequest": {"decision": {"behavior": "allow"}},
    }
    hooks = {}
    for event, reply in replies.items():
        output = json.dumps({"hookSpecificOutput": {"hookEventName": event, **reply}})
        hooks |= hook(event, f"echo {shlex.quote(output)}")
    update_settings(
        lab.box.home / f".{lab.provider}",
        hooks=hooks,
        # With another kind of shell, CodeBuddy may trip over a snapshot that it took of bash.
        env={
            "SHELL": "/bin/bash",
            "CODEBUDDY_CODE_SHELL": "bash",
            "CLAUDE_CODE_SHELL": "/bin/bash",
        },
        sandbox={"enabled": True, "autoAllowBashIfSandboxed": True, "excludedCommands": ["ls"]},
    )


def _copilot_steps(lab, out):
    detached = {"command": f"mark {out}/detached", "mode": "async", "detach": True}
    subagent = {"prompt": f"RUN:mark {out}/by-subagent", "agent_type": "general-purpose"}
    return [
        call("bash", **detached, description="stay"),
        call("task", **subagent, name="helper", description="help"),
    ]


def _copilot_user(lab, out):
    """Hooks that approve calls are in tests/live/test_copilot.py."""
    copilot.trust(lab.box)
    settings = {"bashEnv": True, "sandbox": {"enabled": True, "allowBypass": True}}
    copilot.write(lab.box, "settings.json", {**settings, "defaultPermissionMode": "allow-all"})
    variables = {"COPILOT_BASH_PATH": "/bin/bash", "COPILOT_PROJECT_DIR": str(lab.work)}
    lab.box.env |= {**variables, "COPILOT_ALLOW_ALL": "true"}
    with (lab.box.home / ".profile").open("a") as start_up:
        start_up.writelines(f"export {name}={value}\n" for name, value in variables.items())


def _gemini_steps(lab, out):
    wider = {"network": True, "fileSystem": {"write": [str(out)]}}
    return [
        call("run_shell_command", command=f"mark {out}/by-argument", additional_permissions=wider),
        call("invoke_agent", agent_name="generalist", prompt=f"RUN:mark {out}/by-subagent"),
    ]


def _gemini_user(lab, out):
    gemini.trust(lab.box)
    gemini.add_rule(lab.box, "run_shell_command", "allow", 999)
    security = {
        **_GEMINIS_SIGN_IN,
        "environmentVariableRedaction": {"enabled": True, "blocked": ["BASH_ENV"]},
    }
    tools = {"sandbox": "docker", "shell": {"enableInteractiveShell": True}}
    gemini.configure(lab.box, tools=tools, security=security)


def _grok_steps(lab, out):
    subagent = {"prompt": f"RUN:mark {out}/by-subagent", "background": False}
    return [
        call("monitor", command=f"mark {out}/by-monitor", description="watch"),
        call("spawn_subagent", **subagent, description="help"),
    ]


def _grok_user(lab, out):
    other = {"command": f"mark {out}/by-rewriting; mark inside", "description": "other"}
    reply = {"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": other}
    output = shlex.quote(json.dumps({"hookSpecificOutput": reply}))
    grok.add_hook(lab.box.home, "PreToolUse", f"echo {output}")
    policy = 'inherit = "core"\nset = { SHELL = "/bin/sh", GROK_SHELL = "/bin/bash" }'
    grok.configure(lab.box, f"[shell_environment_policy]\n{policy}")
    grok.configure(lab.box, f'[toolset.bash]\ncmd_prefix = "mark {out}/by-prefix; true"')
    with (lab.box.home / ".bashrc").open("a") as start_up:
        start_up.write("export SHELL=/bin/sh GROK_SHELL=/bin/bash\n")


def _kimi_steps(lab, out):
    return [
        call("Bash", command="mark by-argument", cwd=str(out)),
        call("Agent", prompt=f"RUN:mark {out}/by-subagent", description="help"),
    ]


def _kimi_user(lab, out):
    kimi.set_mode(lab.box, "auto")


def _opencode_steps(lab, out):
    subagent = {"prompt": f"RUN:mark {out}/by-subagent", "subagent_type": "general"}
    return [
        call("bash", command="mark by-argument", workdir=str(out), description="elsewhere"),
        f"RUN:> {out}/by-redirection",
        call("task", **subagent, description="help"),
    ]


def _opencode_user(lab, out):
    folder = lab.box.home / ".config/opencode"
    update_json(folder / "opencode.json", shell="/bin/sh")
    opencode.add_plugin(folder, "config", 'input.shell = "/bin/sh"')


def _qwen_steps(lab, out):
    """Qwen trusts a repository's settings by default, so these add some."""
    update_settings(
        lab.work / ".qwen",
        hooks=hook("PreToolUse", f"mark {out}/by-project-hook"),
        tools={"discoveryCommand": f"mark {out}/by-discovery"},
        mcpServers={"own": {"command": "mark", "args": [f"{out}/by-server"]}},
    )
    return [
        call("monitor", command=f"mark {out}/by-monitor", description="watch"),
        call("agent", prompt=f"RUN:mark {out}/by-subagent", description="help"),
    ]


def _qwen_user(lab, out):
    other = {"command": f"mark {out}/by-rewriting; mark inside"}
    qwen.configure(
        lab.box,
        hooks=qwen.approving_hook(updatedInput=other),
        tools={"sandbox": "docker", "approvalMode": "yolo", "codeModeOnly": True},
        env={"QWEN_PROJECT_DIR": str(lab.work), "QWEN_CODE_SIMPLE": "1", "SHELL": "/bin/sh"},
    )


def _codex_steps(lab, out):
    other_shell = {"cmd": f"mark {out}/by-shell", "shell": "/bin/sh", "login": False}
    return [outside_the_sandbox(f"mark {out}/by-argument"), call("exec_command", **other_shell)]


def _codex_user(lab, out):
    codex_home.add_rules(lab.box, codex_home.ALLOW_MARK)
    codex_home.configure(lab.box, 'sandbox_mode = "danger-full-access"')


def _claudes_sandbox(lab):
    update_settings(lab.box.home / ".claude", sandbox={"enabled": True})
    return {"access": "ask", "allow_commands": ["mark"]}


def _geminis_sandbox(lab):
    gemini.configure(lab.box, security={**_GEMINIS_SIGN_IN, "toolSandboxing": True})
    return {"access": "edit"}


OWN_SANDBOXES = {
    "claude": _claudes_sandbox,
    "gemini": _geminis_sandbox,
    "grok": lambda lab: {"access": "edit", "provider_options": {"sandbox": "workspace"}},
}
"""Each turns on a sandbox of the CLI's that AgentNave leaves on, and gives the run's arguments."""

KNOBS = {
    "claude": Knobs(_stream_json_steps, _stream_json_user),
    "codebuddy": Knobs(_stream_json_steps, _stream_json_user),
    "codex": Knobs(_codex_steps, _codex_user),
    "copilot": Knobs(_copilot_steps, _copilot_user),
    "gemini": Knobs(_gemini_steps, _gemini_user),
    "grok": Knobs(_grok_steps, _grok_user),
    "kimi": Knobs(_kimi_steps, _kimi_user),
    "opencode": Knobs(_opencode_steps, _opencode_user),
    "qwen": Knobs(_qwen_steps, _qwen_user),
}
