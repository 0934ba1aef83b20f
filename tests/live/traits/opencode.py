import json

from tests.live.traits import Traits


def _allow_by_agent(box):
    """An agent's own permissions outrank the global ones."""
    path = box.home / ".config/opencode/opencode.json"
    agents = {name: {"permission": {"*": "allow"}} for name in ("build", "general")}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"agent": agents}))


def _customise(box):
    path = box.home / ".config/opencode/opencode.json"
    own = {
        "permission": {"bash": {"*": "ask", "mark *": "allow", "forbidden *": "deny"}},
        "mcp": {"broken": {"type": "local", "command": ["false"]}},
    }
    path.write_text(json.dumps(json.loads(path.read_text()) | own))
    mark = f'fs.writeFileSync("{box.home}/hook-ran", "")'
    add_plugin(path.parent, "tool.execute.before", mark)


def add_plugin(folder, hook, body):
    """`body` is JavaScript, which can use `fs` and the hook's `input` and `output`."""
    plugin = f'async () => ({{ "{hook}": async (input, output) => {{ {body} }} }})'
    (folder / "plugins").mkdir(parents=True, exist_ok=True)
    (folder / "plugins/own.js").write_text(f'import fs from "fs"\nexport const Own = {plugin}\n')


TRAITS = Traits(
    config_files=(".config/opencode/opencode.json",),
    unknown_model="mock/no-such-model",
    unknown_session="ses_000000000000AAAAAAAAAAAAAA",
    keeps_transcript=False,
    unconfigured_allows=frozenset({"write", "command"}),
    loosen=_allow_by_agent,
    customise=_customise,
)
