"""A manager that drives the real server over stdio: start, wait, follow up, cancel.

uv run examples/manager.py                    # a bundled stand-in CLI; no model, no account
uv run examples/manager.py --provider codex   # a real CLI, signed in; this spends tokens
"""

import argparse
import json
import os
import shlex
import sys
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

STAND_IN = Path(__file__).resolve().with_name("standin_cli.py")


class Refused(Exception):
    """The server's error, which has been printed, says what to do."""


async def call(client, tool, **arguments):
    print(f"\n> {tool} {json.dumps(arguments)}")
    reply = await client.call_tool(tool, arguments)
    print(f"< {reply.content[0].text}")
    if reply.is_error:
        raise Refused
    return reply.structured_content


async def finish(client, reply):
    """Wait until the run has finished, and say whether it succeeded."""
    while reply["state"] == "running":
        reply = await call(client, "wait_agent", invocation_id=reply["invocation_id"])
    return reply["result"]["status"] == "succeeded"


async def manage(client, provider):
    task = {"provider": provider, "cwd": os.getcwd()}
    first = await call(client, "start_agent", **task, prompt="Remember the word lighthouse.")
    if not await finish(client, first):
        return False
    question = {"invocation_id": first["invocation_id"], "message": "Which word was it?"}
    if not await finish(client, await call(client, "send_agent", **question)):
        return False
    slow = await call(client, "start_agent", **task, prompt="Keep working: count to a million.")
    await call(client, "wait_agent", invocation_id=slow["invocation_id"], wait_timeout_seconds=1)
    await call(client, "cancel_agent", invocation_id=slow["invocation_id"])
    return True


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--provider", help="use this real CLI in place of the stand-in")
    parser.add_argument("--server", help="the server's command, if not this environment's")
    options = parser.parse_args()

    env = {**os.environ}
    if options.provider is None:
        print("Using the bundled STAND-IN for claude: no model runs. --provider picks a real CLI.")
        env["AGENTNAVE_BIN_CLAUDE"] = str(STAND_IN)
        # The stand-in looks for `python3`, and a fresh machine may have only uv's.
        env["PATH"] = os.pathsep.join(
            [str(Path(sys.executable).parent), env.get("PATH", os.defpath)]
        )
    command = shlex.split(options.server or "") or [sys.executable, "-m", "agentnave.mcp_server"]
    server = StdioServerParameters(command=command[0], args=command[1:], env=env)
    async with Client(server) as client:
        try:
            return await manage(client, options.provider or "claude")
        except Refused:
            return False


if __name__ == "__main__":
    sys.exit(0 if anyio.run(main) else 1)
