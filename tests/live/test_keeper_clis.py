"""What the keeper must know of real CLIs: the markers that they set, and their own helpers."""

import json
from pathlib import Path

from agentnave.adapters.posix.keeper.environment import inherited
from agentnave.adapters.posix.keeper.process_table import open_table
from tests.live.lab import Lab, answer_of
from tests.support.waiting import is_alive

# An MCP server that notes what it was given, and that stays on after its stdin has ended.
HELPER = """
import json, os, sys, time
with open(sys.argv[1] + ".new", "w") as note:
    json.dump({"pid": os.getpid(), "env": dict(os.environ)}, note)
os.rename(sys.argv[1] + ".new", sys.argv[1])
for request in map(json.loads, sys.stdin):
    reply = {"error": {"code": -32601, "message": "No such method"}}
    if request.get("method") == "initialize":
        version, info = request["params"]["protocolVersion"], {"name": "helper", "version": "1"}
        reply = {"result": {"protocolVersion": version, "capabilities": {}, "serverInfo": info}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
time.sleep(300)
"""
HARMLESS = {
    "COREPACK_ENABLE_AUTO_PIN",
    "GALILEO_ENABLE",
    "GALILEO_SDK_READY",
    "GEMINI_CLI_TRUST_WORKSPACE",  # also a setting that a user may make
    *("GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_0", "GIT_CONFIG_VALUE_0", "PYTHONUNBUFFERED"),  # the same
    "NoDefaultCurrentDirectoryInExePath",
}
CONFIGS = {
    "claude": ".claude.json",
    "codebuddy": ".codebuddy/.mcp.json",
    "codex": ".codex/config.toml",
    "copilot": ".copilot/mcp-config.json",
    "gemini": ".gemini/settings.json",
    "grok": ".grok/config.toml",
    "kimi": ".kimi-code/mcp.json",
    "opencode": ".config/opencode/opencode.json",
    "qwen": ".qwen/settings.json",
}


def register(lab, program, *arguments):
    path = lab.box.home / CONFIGS[lab.provider]
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".toml":
        with path.open("a") as config:
            config.write(f'\n[mcp_servers.helper]\ncommand = "{program}"\n')
            config.write(f"args = {json.dumps(arguments)}\n")
        return
    servers = {"mcpServers": {"helper": {"command": program, "args": arguments}}}
    if lab.provider == "opencode":
        servers = {"mcp": {"helper": {"type": "local", "command": [program, *arguments]}}}
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | servers))


def variables_of_the_cli(lab):
    entries = open_table().all()
    keepers = {entry.pid for entry in entries if entry.parent == lab.server.process.pid}
    [cli] = (entry.pid for entry in entries if entry.parent in keepers)
    variables = Path(f"/proc/{cli}/environ").read_text().split("\0")
    return {variable.partition("=")[0] for variable in variables}


def test_a_clis_own_helper_is_ended_unnamed_and_its_markers_are_not_passed_on(provider):
    with Lab(provider) as lab:
        script, note = lab.box.root / "helper.py", lab.box.root / "note.json"
        script.write_text(HELPER)
        register(lab, str(lab.box.bin / "python3"), str(script), str(note))

        run = lab.server.start(**lab.task("GATE:helped", "SAY:finished", access="full"))
        lab.server.snapshot(run, lambda _: note.exists())
        given = variables_of_the_cli(lab)
        lab.model.open("helped")
        result = lab.server.result(run)

        helper = json.loads(note.read_text())
        assert inherited(helper["env"], ()).keys() - given <= HARMLESS
        assert answer_of(result) == "finished"
        assert not is_alive(helper["pid"])
        assert not any("left behind" in warning for warning in result.get("warnings", ()))
