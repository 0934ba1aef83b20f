"""The Python API: fan out, follow events, follow up, cancel.

uv run examples/python_api.py                    # a bundled stand-in CLI; no model, no account
uv run examples/python_api.py --provider codex   # a real CLI, signed in; this spends tokens
"""

import argparse
import asyncio
import os
import sys
from pathlib import Path

import agentnave

STAND_IN = Path(__file__).resolve().with_name("standin_cli.py")


async def manage(nave: agentnave.Client, provider: str) -> bool:
    prompts = ["Name a lighthouse.", "Name a harbour."]
    runs = [await nave.start(provider, prompt, cwd=Path.cwd()) for prompt in prompts]
    async for event in nave.events(runs[0]):
        print(event.line)
    outcomes = [show(report) for report in await nave.wait_many(runs)]
    if not all(outcomes):
        return False

    sent = await nave.send(runs[0], "Where is it?")
    answered = show(await nave.wait(sent.invocation_id))

    slow = await nave.start(provider, "Keep working: count to a million.", cwd=Path.cwd())
    await nave.wait(slow, timeout=1)
    print((await nave.cancel(slow)).status)
    return answered


def show(report: agentnave.Report) -> bool:
    result = report.result
    assert result, 'only a time-out or access="ask" ends a wait early'
    if result.error:
        print(f"{result.status}: {result.error.message} {result.error.hint}")
        return False
    print(f"{result.status}: {result.output}")
    return True


async def main() -> bool:
    parser = argparse.ArgumentParser(description="An example of the Python API.")
    parser.add_argument("--provider", help="use this real CLI in place of the stand-in")
    provider = parser.parse_args().provider

    environ = dict(os.environ)
    if provider is None:
        print("Using the bundled STAND-IN for claude: no model runs. --provider picks a real CLI.")
        environ["AGENTNAVE_BIN_CLAUDE"] = str(STAND_IN)
        # The stand-in looks for `python3`, and a fresh machine may have only uv's.
        environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    try:
        async with agentnave.open(environ) as nave:
            return await manage(nave, provider or "claude")
    except (agentnave.RequestError, agentnave.SettingsError) as refusal:
        print(refusal, file=sys.stderr)
        return False


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
