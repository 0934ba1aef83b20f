"""A stand-in for `claude` that stages faults. Each line of a prompt is Python, run in this module.

The turn is answered with "done" unless the script calls `answer`, `hang` or exits.
"""

import json
import os
import signal
import subprocess
import sys
import time
import uuid

RESUMED = next((arg[9:] for arg in sys.argv if arg.startswith("--resume=")), None)
SESSION = RESUMED or str(uuid.uuid4())
USAGE = {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 20}

turn = {}


def raw(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def line(**message):
    return json.dumps({**message, "session_id": SESSION}, ensure_ascii=False).encode() + b"\n"


def text_line(text):
    return line(type="assistant", message={"content": [{"type": "text", "text": text}]})


def say(text):
    raw(text_line(text))


def tool(command):
    call = {"type": "tool_use", "id": str(uuid.uuid4()), "name": "Bash"}
    raw(line(type="assistant", message={"content": [{**call, "input": {"command": command}}]}))
    return call["id"]


def ran(command, output="", code=0):
    report_end(tool(command), output, code)


def report_end(call_id, output, code):
    """As in Claude Code, only a failure states its code."""
    text = f"Exit code {code}\n{output}" if code else output
    end = {"type": "tool_result", "tool_use_id": call_id, "content": text}
    raw(line(type="user", message={"content": [{**end, "is_error": bool(code)}]}))


def ask(command):
    """Asks to run a command, and gives "allow" or "deny"."""
    return permission(command, tool(command))["behavior"]


def begin_shell(command, call_id=None):
    """Asks to run a command, and starts it as the reply has rewritten it."""
    # Without this, the question would be the CLI's own, which the sandbox does not settle.
    reply = permission(
        command, call_id or tool(command), decision_reason_rule_source="flagSettings"
    )
    rewritten = reply["updatedInput"]["command"]
    return subprocess.Popen(
        rewritten, shell=True, stdin=subprocess.DEVNULL, stdout=-1, stderr=-2, text=True
    )


def shell(command):
    """Runs a command in the sandbox. It must succeed."""
    process = begin_shell(command, call_id := tool(command))
    output = process.communicate()[0]
    assert process.returncode == 0, output
    report_end(call_id, output, 0)


def permission(command, call_id, **fields):
    request = {"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": command}}
    request |= {"tool_use_id": call_id, **fields}
    raw(line(type="control_request", request_id=str(uuid.uuid4()), request=request))
    replies = (r for r in map(json.loads, sys.stdin.buffer) if r["type"] == "control_response")
    return next(replies)["response"]["response"]


def answer(text, **fields):
    turn["answered"] = True
    result = {"subtype": "success", "is_error": False, "num_turns": 1, "usage": USAGE, **fields}
    raw(line(type="result", result=text, **result))


def hang():
    time.sleep(3600)


def wait_for(path):
    while not os.path.exists(path):
        time.sleep(0.01)


def write(path, text):
    """Whole or not at all, since a test may be watching for the file."""
    with open(f"{path}.part", "w") as file:
        file.write(str(text))
    os.rename(f"{path}.part", path)


def stray(pid_file):
    """A child in its own session, with no environment, that ignores SIGTERM and holds stdout."""
    child = subprocess.Popen(
        ["/bin/sleep", "3600"],
        env={},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN),
    )
    write(pid_file, f"{os.getpid()} {child.pid}")


def take_turn(message):
    content = message["message"]["content"]
    prompt = content if isinstance(content, str) else "".join(part["text"] for part in content)
    turn.update(prompt=prompt, answered=False)
    raw(line(type="system", subtype="init", model="stand-in"))
    # Whatever follows a blank line is not script: a prompt file, or a schema instruction.
    exec(prompt.partition("\n\n")[0], globals())
    if not turn["answered"]:
        answer("done")


if __name__ == "__main__":
    if "--version" in sys.argv:
        print("0.0.0 (stand-in)")
    elif "auth" not in sys.argv:
        for received in map(json.loads, sys.stdin.buffer):
            if received["type"] == "user":
                take_turn(received)
            elif received["type"] == "control_request":
                response = {"subtype": "success", "request_id": received["request_id"]}
                raw(line(type="control_response", response={**response, "response": {}}))
