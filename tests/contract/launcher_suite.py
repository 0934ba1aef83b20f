"""What every `ProcessLauncher` must do. A test class inherits these and supplies `site`.

`PortContract` needs no kernel, so the fake passes it too. `MachineContract` is for real ones.
"""

import json
import os
import signal

import anyio
import pytest

from agentnave.application.ports.launcher import (
    AddedWords,
    Directory,
    FilePattern,
    FolderCopy,
    LaunchSpec,
    MergedJson,
    PrivateFile,
    Program,
)
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.failure import Exit, LaunchError, Reason
from tests.support.launching import SHELL, first_line, living, parent_of, read_all, script, until
from tests.support.waiting import eventually

ABSENT = Program("stand_in", "agentnave-stand-in")


@pytest.mark.anyio
class PortContract:
    async def test_the_two_streams_and_the_exit_code_are_kept_apart(self, site):
        process = await site.start("fail")

        assert await read_all(process) == (b"out", b"err")
        assert await process.read() is None
        assert [await process.stop(), await process.stop(gently=True)] == [Exit(code=3)] * 2

    async def test_a_gentle_stop_delivers_the_input_and_keeps_the_output(self, site):
        process = await site.start("echo")
        process.write(b"ready\n")
        assert (await process.read()).data == b"ready\n"

        process.write(b"\0\r\n\xff~.")
        assert await process.stop(gently=True) == Exit(code=0)
        process.write(b"too late")

        assert await read_all(process) == (b"\0\r\n\xff~.", b"")

    async def test_a_cancelled_read_loses_nothing(self, site):
        process = await site.start("echo")
        process.write(b"kept")
        for _ in range(20):
            with anyio.CancelScope() as scope:
                scope.cancel()
                await process.read()
            await anyio.lowlevel.checkpoint()

        assert (await process.read()).data == b"kept"

    async def test_racing_stops_agree_and_end_a_pending_read(self, site):
        process = await site.start("deaf")
        await first_line(process)
        seen = []

        async def note(call):
            seen.append(await call())

        async with anyio.create_task_group() as group:
            for call in (process.read, process.stop, process.stop):
                group.start_soon(note, call)

        assert sorted(seen, key=bool) == [None, Exit(signal="SIGTERM"), Exit(signal="SIGTERM")]

    async def test_a_deadline_ends_only_a_cli_that_is_still_running(self, site):
        process = await site.start("fail")
        process.set_deadline(3600)
        await read_all(process)
        process.set_deadline(0)
        assert await process.stop() == Exit(code=3)

        process = await site.start("echo")
        process.set_deadline(float("inf"))
        process.write(b"ready")
        assert (await process.read()).data == b"ready"
        process.set_deadline(0.01)

        assert await process.read() is None
        assert await process.stop(gently=True) == Exit(signal="SIGTERM", timed_out=True)

    @pytest.mark.parametrize("replacement", [None, 3600])
    async def test_a_deadline_can_be_cleared_or_moved(self, site, replacement):
        spared, ended = await site.start("echo"), await site.start("echo")
        spared.set_deadline(0.5)
        spared.set_deadline(replacement)
        ended.set_deadline(0.6)
        assert await ended.read() is None

        spared.write(b"alive")

        assert (await spared.read()).data == b"alive"
        assert await spared.stop(gently=True) == Exit(code=0)

    async def test_a_missing_program_is_not_installed(self, site):
        launcher = site.launcher()

        with pytest.raises(LaunchError) as refused:
            await launcher.launch(ABSENT, LaunchSpec(), str(site.work), "missing")

        assert refused.value.failure.reason is Reason.NOT_INSTALLED
        assert (await launcher.locate(ABSENT)).path is None

    async def test_a_directory_must_be_absolute_and_exist(self, site):
        launcher = site.launcher()

        assert await launcher.resolve_directory(str(site.work)) == Directory(str(site.work))
        with pytest.raises(InvalidRequest, match="absolute"):
            await launcher.resolve_directory("work")
        with pytest.raises(InvalidRequest, match="nowhere"):
            await launcher.resolve_directory(str(site.root / "nowhere"))


@pytest.mark.anyio
class MachineContract(PortContract):
    async def test_links_are_resolved_and_nothing_escapes_the_allowed_roots(self, site):
        inside, beside = site.work / "repo/src", site.root / "work-not"
        for folder in (inside, beside, site.work / "repo/.git"):
            folder.mkdir(parents=True)
        (beside / "secret").touch()
        (site.root / "in").symlink_to(inside)
        (site.work / "out").symlink_to(beside)
        launcher = site.launcher(allowed_roots=[str(site.work)])

        assert await launcher.resolve_directory(f"{site.root}/in") == Directory(str(inside), True)
        for escape in (f"{site.work}/out", f"{site.work}/../work-not", str(beside)):
            with pytest.raises(InvalidRequest, match="AGENTNAVE_ALLOWED_ROOTS"):
                await launcher.resolve_directory(escape)
            with pytest.raises(InvalidRequest, match="AGENTNAVE_ALLOWED_ROOTS"):
                await launcher.read_file(f"{escape}/secret", 10)
        for nonsense in (f"{site.work}/missing/..", f"{site.work}/\0", f"{site.work}/\ud800", ""):
            with pytest.raises(InvalidRequest):
                await launcher.resolve_directory(nonsense)
        with pytest.raises(LaunchError, match="AGENTNAVE_ALLOWED_ROOTS"):
            await site.start("echo", launcher=launcher, cwd=f"{site.work}/out")

    async def test_only_a_regular_file_within_the_limit_is_read(self, site):
        content = bytes(range(256)) * 1024
        (site.work / "large").write_bytes(content)
        os.mkfifo(site.work / "fifo")
        launcher = site.launcher()

        assert await launcher.read_file(f"{site.work}/large", len(content)) == content
        for name in ("large", "fifo", "missing", "."):
            with pytest.raises(InvalidRequest, match=f"{site.work}/{name}"):
                await launcher.read_file(f"{site.work}/{name}", len(content) - 1)
        with pytest.raises(InvalidRequest, match="absolute"):
            await launcher.read_file("large", 10)

    async def test_the_newest_match_is_found_under_the_root_in_force(self, site):
        for age, name in enumerate(("home/.cli/a/new.log", "home/.cli/b/old.log", "[x]/c/d.log")):
            os.utime(script(site.root / name), (1000 - age, 1000 - age))
        launcher = site.launcher({"MOVED": f"{site.root}/[x]"})

        async def find(variable, glob):
            return await launcher.find_file(FilePattern(variable, "~/.cli", glob))

        assert await find("UNSET", "*/*.log") == f"{site.home}/.cli/a/new.log"
        assert await find("MOVED", "**/*.log") == f"{site.root}/[x]/c/d.log"
        assert await find("UNSET", "*.txt") is None

    async def test_matches_come_newest_first_and_a_files_ends_never_overlap(self, site):
        for age, name in enumerate(("new", "old")):
            os.utime(script(site.home / ".cli" / name, "0123456789"), (1000 - age, 1000 - age))
        launcher, new = site.launcher(), f"{site.home}/.cli/new"

        found = await launcher.find_files(FilePattern("UNSET", "~/.cli", "*"))
        assert found == [(new, 1000), (f"{site.home}/.cli/old", 999)]
        assert await launcher.read_ends(new, 3) == (b"012", b"789")
        assert await launcher.read_ends(new, 8) == (b"01234567", b"89")
        assert await launcher.read_ends(f"{new}er", 3) is None
        assert await launcher.read_ends(str(site.home), 3) is None

    async def test_a_real_path_follows_links_also_to_files_that_do_not_exist(self, site):
        os.symlink(site.home, site.root / "link")
        launcher = site.launcher()

        assert await launcher.real_path(f"{site.root}/link/new") == f"{site.home}/new"
        assert await launcher.real_path("/a\0b") is None

    async def test_the_operators_executable_is_used_and_never_searched_past(self, site):
        script(site.bin / ABSENT.executable, "#!/bin/sh\necho searched\n")
        chosen = script(site.root / "chosen", "#!/bin/sh\necho chosen\n")
        launcher = site.launcher(binaries={"stand_in": chosen})

        assert await site.run(ABSENT, launcher=launcher) == "chosen\n"
        os.unlink(chosen)
        assert (await launcher.locate(ABSENT)).path is None
        with pytest.raises(LaunchError, match=chosen) as refused:
            await site.run(ABSENT, launcher=launcher)
        assert "AGENTNAVE_BIN_STAND_IN" in refused.value.failure.hint

    async def test_text_stays_text_and_the_environment_is_the_machines_own(self, site):
        cwd = site.work / "a b;$(touch x)'é"
        cwd.mkdir()
        words = ["", "$(touch x)", "'\"`; é\n", "--flag"]
        dropped = ("CLAUDECODE", "CLAUDE_CODE_MESSAGING_TOKEN", "AGENTNAVE_HTTP_TOKEN", "WITHHELD")
        kept = {"CLAUDE_CODE_OAUTH_TOKEN": "sign-in", "CODEX_HOME": "config"}
        users = json.dumps({"theme": "dark", "rules": {"read": "ask", "edit": "allow"}})
        machine = {**dict.fromkeys(dropped, "1"), **kept, "PWD": "/", "CONFIG": users}
        machine["OPTIONS"] = "--theirs"
        added = {"ADDED": "$HOME", "CONFIG": MergedJson({"rules": {"edit": "deny"}})}
        added |= dict.fromkeys(("OPTIONS", "UNSET"), AddedWords("--ours"))
        launcher = site.launcher(machine, withheld=["WITHHELD"])

        process = await site.start(
            "describe", *words, launcher=launcher, cwd=str(cwd), invocation_id=site.id, env=added
        )
        seen = await first_line(process)

        env = seen["env"]
        assert (seen["args"], seen["cwd"]) == (words, str(cwd))
        expected = {**site.environ, **kept, "ADDED": "$HOME", "PWD": str(cwd)}
        assert env.items() >= {**expected, "AGENTNAVE_INVOCATION": site.id}.items()
        assert not env.keys() & set(dropped)
        merged = {"theme": "dark", "rules": {"read": "ask", "edit": "deny"}}
        assert json.loads(env["CONFIG"]) == merged
        assert (env["OPTIONS"], env["UNSET"]) == ("--ours --theirs", "--ours")

    async def test_private_files_and_the_private_directory_end_with_the_run(self, site):
        policy, schema = PrivateFile("same.json", "é"), PrivateFile("same.json", "schema")

        process = await site.start("describe", policy, env={"SCHEMA": schema}, cwd=None)
        seen = await first_line(process)

        assert seen["files"] == {
            seen["args"][0]: ["é", 0o600],
            seen["env"]["SCHEMA"]: ["schema", 0o600],
        }
        assert seen["cwd"].startswith(str(site.tmp)) and seen["listing"] == []
        await process.stop()
        assert os.listdir(site.tmp) == []

    async def test_a_copy_of_the_users_folder_shares_only_its_folders(self, site):
        (theirs := site.work / "theirs").mkdir()
        for name in ("settings.json", "approvals.json", "open.db"):
            (theirs / name).write_text("theirs")
        (theirs / "dangling.json").symlink_to("absent")
        command = 'cd "$OWN"; pwd; echo *; echo ours >>settings.json; echo >sessions/new; read _'
        copy = FolderCopy("~/absent", without=("approvals.json",), shared=("sessions",))
        spec = LaunchSpec(("-c", command), {"OWN": copy})
        launcher = site.launcher({"OWN": str(theirs)})

        process = await launcher.launch(SHELL, spec, str(site.work), site.id)
        process.write(b"\n")
        path, listing = (await read_all(process))[0].decode().splitlines()
        await process.stop()

        assert listing == "sessions settings.json"
        assert (theirs / "settings.json").read_text() == "theirs"
        assert (theirs / "sessions/new").exists() and not os.path.exists(path)

        launcher = site.launcher({"OWN": str(theirs / "open.db")})
        with pytest.raises(LaunchError, match=r"copy of .*open\.db"):
            await launcher.launch(SHELL, spec, str(site.work), site.id)

    async def test_a_stop_ends_children_that_ignore_sigterm_or_left_the_session(self, site):
        process = await site.start("unruly")
        pids = await first_line(process)
        process.write(b"never read" * 500_000)

        ended = await process.stop()

        assert living(pids) == []
        assert (ended.signal, ended.lost, ended.survivors) == ("SIGKILL", None, ())

    async def test_a_child_that_holds_stdout_after_the_exit_is_ended_and_named(self, site):
        process = await site.start("leaves", "session", "orphan")
        [pid] = await first_line(process)
        process.write(b"\n")

        assert await process.read() is None
        assert living([pid]) == []
        assert await process.stop() == Exit(code=0, leftovers=(f"sleep (pid {pid})",))

    async def test_a_deadline_holds_and_cuts_the_output_while_the_server_is_frozen(self, site):
        process = await site.start("answers_twice", str(printed := site.root / "printed"))
        pids = await first_line(process)
        process.write(b"\n")
        eventually(printed.exists)
        process.set_deadline(0.05)

        # This blocks the event loop, as SIGSTOP would.
        eventually(lambda: not living(pids))

        assert await read_all(process) == (b"in time\n" * 10_000, b"")
        assert await process.stop() == Exit(code=7, timed_out=True)

    async def test_megabytes_cross_intact_in_both_directions(self, site):
        data = bytes(range(256)) * 8192
        process = await site.start("echo")

        process.write(data)
        echoed = bytearray()
        while len(echoed) < len(data):
            echoed += (await process.read()).data

        assert echoed == data

    async def test_a_killed_keeper_is_reported_and_leaves_nothing(self, site):
        process = await site.start("family", PrivateFile("policy", "text"))
        pids = await first_line(process)

        os.kill(parent_of(pids[0]), signal.SIGKILL)

        assert await process.read() is None
        assert "SIGKILL" in (await process.stop()).lost
        assert (living(pids), os.listdir(site.tmp)) == ([], [])

    async def test_closing_the_launcher_ends_its_runs_and_their_keepers(self, site):
        launcher = site.launcher()
        pids = await first_line(await site.start("family", launcher=launcher))
        keeper = parent_of(pids[0])

        await launcher.aclose()

        assert living(pids) == []
        await until(lambda: not living([keeper]))
        with pytest.raises(LaunchError, match="shutting down"):
            await site.start("echo", launcher=launcher)
