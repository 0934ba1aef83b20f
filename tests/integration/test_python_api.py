"""The Python API as a program meets it. test_front_ends.py has the scenarios that it shares."""

import asyncio
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

import agentnave
from tests.support.manual import example
from tests.support.standin import standin_env
from tests.support.waiting import eventually, is_alive

ROOT = Path(__file__).parents[2]
SAMPLES = (
    example("python-api", "Python API"),
    example("python-api", "Answering approvals"),
    example("python-api", "Testing your own code"),
)


def run_python(folder, *arguments, **settings):
    env = standin_env(folder, **settings)
    ended = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True
    )
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout


def pids_in(folder):
    eventually((folder / "pids").exists)
    return [int(pid) for pid in (folder / "pids").read_text().split()]


def test_a_bare_import_loads_nothing_else_and_a_whole_run_loads_no_sdk(tmp_path):
    program = """
import sys
before = set(sys.modules)
import agentnave
print(set(sys.modules) - before)
import asyncio
async def main():
    async with agentnave.open() as nave:
        print((await nave.wait(await nave.start("claude", "pass", cwd=sys.argv[1]))).result.status)
asyncio.run(main())
print([name for name in sys.modules if name.startswith("mcp")])
"""
    printed = run_python(tmp_path, "-c", program, tmp_path)

    assert printed.splitlines() == ["{'agentnave'}", "succeeded", "[]"]


def test_every_public_name_exists_and_no_other():
    assert [getattr(agentnave, name).__name__ for name in agentnave.__all__] == agentnave.__all__
    assert not hasattr(agentnave, "Container")


def test_the_manuals_samples_run(tmp_path):
    standin = {"BIN_CLAUDE": ROOT / "examples/standin_cli.py"}
    standin_env(tmp_path)
    (tmp_path / "bin/python3").symlink_to(sys.executable)

    first, *_ = [run_python(tmp_path, "-c", sample, **standin) for sample in SAMPLES]

    assert first.endswith("succeeded Stand-in got task: Review this project.\n")


def test_the_example_runs(tmp_path):
    printed = run_python(tmp_path, ROOT / "examples/python_api.py")

    assert printed.endswith("succeeded: Stand-in got follow-up: Where is it?\ncancelled\n")


@pytest.mark.anyio
async def test_an_exception_leaves_the_block_as_itself_and_leaves_no_process(tmp_path):
    with pytest.raises(ZeroDivisionError):
        async with agentnave.open(standin_env(tmp_path)) as nave:
            await nave.start("claude", "stray('pids'); hang()", cwd=tmp_path)
            pids = await anyio.to_thread.run_sync(pids_in, tmp_path)
            raise ZeroDivisionError

    assert not any(map(is_alive, pids))


@pytest.mark.anyio
async def test_cancelling_the_task_that_holds_the_block_leaves_no_process(tmp_path):
    async def manage():
        async with agentnave.open(standin_env(tmp_path)) as nave:
            await nave.wait(await nave.start("claude", "stray('pids'); hang()", cwd=tmp_path))

    managing = asyncio.create_task(manage())
    pids = await anyio.to_thread.run_sync(pids_in, tmp_path)
    managing.cancel()

    with pytest.raises(asyncio.CancelledError):
        await managing
    assert not any(map(is_alive, pids))


def test_a_killed_program_leaves_no_process(tmp_path):
    program = """
import agentnave, asyncio, os
async def main():
    async with agentnave.open() as nave:
        await nave.wait(await nave.start("claude", "stray('pids'); hang()", cwd=os.getcwd()))
asyncio.run(main())
"""
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=tmp_path, env=standin_env(tmp_path)) as process:
        try:
            pids = pids_in(tmp_path)
        finally:
            process.send_signal(signal.SIGKILL)

    eventually(lambda: not any(map(is_alive, pids)))


@pytest.mark.anyio
async def test_a_subagent_cannot_start_another_through_the_api(tmp_path):
    async with agentnave.open(standin_env(tmp_path, INVOCATION="outer")) as nave:
        with pytest.raises(agentnave.RequestError, match="AGENTNAVE_MAX_DEPTH"):
            await nave.start("claude", "pass", cwd=tmp_path)


@pytest.mark.anyio
async def test_a_keyword_outranks_its_variable(tmp_path):
    async with agentnave.open(standin_env(tmp_path, MAX_ACCESS="full"), max_access="edit") as nave:
        with pytest.raises(agentnave.RequestError, match="AGENTNAVE_MAX_ACCESS=edit"):
            await nave.start("claude", "pass", cwd=tmp_path, access="full")


@pytest.mark.anyio
async def test_a_callback_serves_a_detached_run_whose_request_then_outlives_the_block(tmp_path):
    environ, reached = standin_env(tmp_path, STATE_DIR=tmp_path / "state"), anyio.Event()

    async def decide(approval):
        if approval.detail == "later":
            reached.set()
            await anyio.sleep_forever()
        return {"yes": True, "no": False}[approval.detail]

    async with agentnave.open(environ) as nave:
        prompt = "answer(' '.join(map(ask, ['yes', 'no', 'raises', 'yes'])))"
        options = {"cwd": tmp_path, "access": "ask", "detach": True, "timeout_seconds": 120}
        first = await nave.start("claude", prompt, on_approval=decide, **options)
        assert (await nave.wait(first)).result.output == "allow deny deny allow"
        run = (await nave.send(first, "answer(ask('later'))")).invocation_id
        await reached.wait()

    async with agentnave.open(environ) as nave:
        [listed] = (await nave.list(state="running")).agents
        assert (listed.invocation_id, listed.needs_answer) == (run, True)
        await nave.answer(run, (await nave.wait(run)).snapshot.approval.request_id, allow=True)
        assert (await nave.wait(run)).result.output == "allow"
