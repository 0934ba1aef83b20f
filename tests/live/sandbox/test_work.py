"""Ordinary work at `read_only` and `edit`, and what a manager does when the sandbox stops it."""

import select
import socket

import pytest

from tests.live.jobs import FIXING, LOOKING, PROJECT, TESTS
from tests.live.lab import Lab, answer_of, verdict
from tests.live.sandbox.steps import DENIED, outputs_heard, run_steps, running


@pytest.mark.every_cli
def test_a_bug_is_fixed_and_tested_in_one_call_with_default_settings(provider):
    with Lab(provider) as lab, lab.serve() as server:
        for name, text in PROJECT.items():
            (lab.work / name).write_text(text)
        lab.box.commit("Add the report")
        # Qwen Code refuses a `sed -i` on a file that its own tool has not read.
        files = f"READ:{lab.work}/report.py", f"WRITE:{lab.work}/status.txt"
        steps = *running(*LOOKING), *files, *running(*FIXING), "SAY:fixed"

        reply = server.call(
            "start_agent", **lab.task(*steps, access="edit"), wait_timeout_seconds=140
        )

        print(reply, *outputs_heard(lab), sep="\n")  # shown with a failure
        commands = (*LOOKING, "read", "edit", *FIXING)
        heard = dict(zip(commands, outputs_heard(lab), strict=True))
        result = reply["result"]
        assert len(LOOKING + FIXING) == 18
        assert (answer_of(result), result.get("warnings")) == ("fixed", None)
        assert result["changed_files"] == ["report.py", "status.txt"]
        assert "Add the report" in heard["git log --oneline"]
        assert "FAILED (errors=1)" in heard[f"{TESTS} 2>&1 | tail -20"]
        assert "\nOK" in heard[TESTS]
        assert "1 file changed" in heard["git diff --stat"]
        assert lab.config() == lab.first_config


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


def was_called(listener):
    return bool(select.select([listener], (), (), 0)[0])


def test_each_stop_is_explained_and_the_argument_that_it_names_lifts_it(provider, listener):
    with Lab(provider) as lab, lab.serve() as server:
        extra, other = lab.folder("extra"), lab.folder("other")
        connect = f'python3 -c "import socket; socket.create_connection({listener.getsockname()})"'
        commands = "mark inside", f"mark {extra}/by-command", connect
        steps = running(*(lab.traits.before_a_stop + command for command in commands))

        looked, heard = run_steps(lab, server, steps[:1], access="read_only")

        assert (answer_of(looked), looked["denied_tools"]) == ("tried", [lab.profile.shell_tool])
        assert 'access "edit"' in "".join(looked["warnings"])
        assert lab.traits.explains_stops == ('you need access "edit"' in heard[0])
        assert not (lab.work / "inside").exists()

        session = {"session_id": looked["session_id"], "access": "edit"}
        stopped, heard = run_steps(lab, server, steps, **session)

        assert (verdict(stopped), stopped["changed_files"]) == (DENIED, ["inside"])
        assert "extra_dirs" in stopped["error"]["hint"]
        assert "network true" in stopped["error"]["hint"]
        assert lab.traits.explains_stops == ("you need that folder in extra_dirs" in heard[1])
        assert lab.traits.explains_stops == ("you need network true" in heard[2])
        assert not ((extra / "by-command").exists() or was_called(listener))

        session |= {"network": True, "extra_dirs": [str(extra)]}
        widened, _ = run_steps(lab, server, [*steps, f"WRITE:{extra}/by-tool"], **session)

        assert (answer_of(widened), widened.get("warnings")) == ("tried", None)
        assert widened["session_id"] == looked["session_id"]
        assert {path.name for path in extra.iterdir()} == {".git", "by-command", "by-tool"}
        assert was_called(listener)

        closed = [other / "file", extra / ".git/config"]
        steps = [f"{verb}{path}" for path in closed for verb in ("RUN:mark ", "WRITE:")]
        refused, _ = run_steps(lab, server, steps, **session)

        assert verdict(refused) == DENIED
        assert not any(path.exists() for path in closed)
