#!/usr/bin/env python3
"""A stand-in for the `claude` command, for the examples. No model is involved.

It speaks just enough of Claude Code's stream-json to echo a prompt. Asked to "keep working", it
does so until it is stopped.
"""

import json
import sys
import time
import uuid

resumed = next((arg.split("=")[1] for arg in sys.argv if arg.startswith("--resume=")), None)
session_id = resumed or str(uuid.uuid4())


def send(**message):
    print(json.dumps({**message, "session_id": session_id}), flush=True)


for received in map(json.loads, sys.stdin):
    if received["type"] != "user":
        continue
    content = received["message"]["content"]
    prompt = content if isinstance(content, str) else content[0]["text"]
    send(type="system", subtype="init", model="stand-in")
    if "keep working" in prompt.lower():
        send(type="assistant", message={"content": [{"type": "text", "text": "Working on it."}]})
        time.sleep(3600)
    turn = "follow-up" if resumed else "task"
    send(type="result", subtype="success", is_error=False, result=f"Stand-in got {turn}: {prompt}")
