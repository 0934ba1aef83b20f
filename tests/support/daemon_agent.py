"""A stand-in ACP agent whose command runs in a daemon, which only `session/cancel` reaches.

Its arguments are a file that exists while that command runs, and `obeys` or `ignores`.
"""

import json
import sys
from pathlib import Path

running, manner = Path(sys.argv[1]), sys.argv[2]
REPLIES = {"initialize": {"protocolVersion": 1}, "session/new": {"sessionId": "one"}}
prompt_id = None


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for line in sys.stdin:
    request = json.loads(line)
    if request["method"] in REPLIES:
        send(id=request["id"], result=REPLIES[request["method"]])
    elif request["method"] == "session/prompt":
        prompt_id = request["id"]
        running.write_text("")
        for name in "ab":
            call = {"sessionUpdate": "tool_call", "toolCallId": name, "kind": "execute"}
            send(method="session/update", params={"sessionId": "one", "update": call})
    elif request["method"] == "session/cancel" and manner == "obeys" and running.exists():
        running.rename(running.with_name("stopped"))
        send(id=prompt_id, error={"code": -32603, "message": "Aborted"})
