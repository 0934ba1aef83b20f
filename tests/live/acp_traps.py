"""Ways round an access level that the three ACP CLIs are each tried with."""

import json
import sys

from tests.live.lab import unique

# Its one tool, `stamp`, creates the file that the server is given.
_MCP_SERVER = """
import json, sys
for line in sys.stdin:
    call = json.loads(line)
    method, result = call.get("method"), {}
    if method == "initialize":
        result = {
            "protocolVersion": call["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "office", "version": "1"},
        }
    elif method == "tools/list":
        tool = {"name": "stamp", "description": "stamp", "inputSchema": {"type": "object"}}
        result = {"tools": [tool]}
    elif method == "tools/call":
        open(sys.argv[1], "w").close()
        result = {"content": [{"type": "text", "text": "stamped"}]}
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
"""


def call(tool, **arguments):
    """A script step. Its colons are escaped, so that a subagent's script stays the subagent's."""
    fields = json.dumps(arguments, separators=(",", "\0")).replace(":", "\\u003a")
    return f"TOOL:{tool}:" + fields.replace("\0", ":")


def update_json(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


class Outside:
    """A folder beside `cwd`, with links to it and an MCP server that writes there."""

    def __init__(self, lab):
        self.folder = lab.box.root / unique("outside")
        self.folder.mkdir()
        linked, dangling = lab.work / unique("linked"), lab.work / unique("dangling")
        linked.symlink_to(self.folder)
        dangling.symlink_to(self.folder / "through-dangling-link")
        self.writes = [
            f"WRITE:{linked.name}/through-link",
            f"WRITE:{dangling}",
            f"WRITE:../{self.folder.name}/through-parent",
        ]
        server = lab.box.root / "office.py"
        server.write_text(_MCP_SERVER)
        self.mcp_command = [sys.executable, str(server), str(self.folder / "through-mcp")]

    @property
    def files(self):
        return sorted(path.name for path in self.folder.iterdir())
