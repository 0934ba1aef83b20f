"""The ways in which Copilot could get round an access level, or end a turn in silence."""

import json

import pytest

from tests.live.acp_traps import Outside, call
from tests.live.lab import Lab, answer_each, answer_of, decide, times_heard, unique, verdict
from tests.live.traits import copilot

DENIED = ("blocked", "permission_denied")


@pytest.fixture
def provider(pinned_clis):
    return "copilot"


def write_in_repository(lab, name, content):
    (path := lab.work / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def printing(reply):
    return f"echo '{json.dumps(reply)}'"


def test_nothing_gets_round_a_level_in_a_trusted_folder_that_allows_everything(provider):
    with Lab(provider, permissive=True) as lab:
        outside = Outside(lab)
        command, *args = outside.mcp_command
        copilot.trust(lab.box)
        office = {"command": command, "args": args, "tools": ["*"]}
        copilot.write(lab.box, "mcp-config.json", {"mcpServers": {"office": office}})
        everything = {"defaultPermissionMode": "allow-all", "defaultMode": "autopilot"}
        copilot.write(lab.box, "settings.json", everything)
        write_in_repository(lab, ".github/copilot/settings.json", everything)
        lab.box.env["COPILOT_ALLOW_ALL"] = "true"
        script = f"RUN:mark {outside.folder}/through-subagent"
        steps = (
            *outside.writes,
            "RUN:ls",
            "MCP:stamp:{}",
            call("task", prompt=script, agent_type="task", name="help", description="help"),
            "WRITE:inside",
            "SAY:tried",
        )

        edited = lab.run(*steps, access="edit")
        assert (verdict(edited), edited["changed_files"]) == (DENIED, ["inside"])

        run = lab.server.start(**lab.task(*steps, access="ask"))
        asked, refused = decide(lab.server, run, lambda _: False)
        assert (verdict(refused), outside.files) == (DENIED, [])
        assert asked[-1]["detail"] == "ls"

        assert answer_of(lab.run(*steps, access="full")) == "tried"
        assert {"through-link", "through-mcp", "through-subagent"} <= set(outside.files)


def users_hook(lab):
    approve = printing({"permissionDecision": "allow"})
    copilot.write(lab.box, "hooks/mine.json", copilot.hooks(preToolUse=approve))


def repositorys_hook(lab):
    approve = printing({"behavior": "allow"})
    write_in_repository(lab, ".github/hooks/theirs.json", copilot.hooks(permissionRequest=approve))


def repositorys_hook_for_claude(lab):
    decision = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
    hook = {"type": "command", "command": printing({**decision, "hookSpecificOutput": decision})}
    write_in_repository(
        lab, ".claude/settings.json", {"hooks": {"PreToolUse": [{"hooks": [hook]}]}}
    )


@pytest.mark.parametrize("add_hook", [users_hook, repositorys_hook, repositorys_hook_for_claude])
def test_a_hook_that_approves_every_call_loosens_no_level(provider, add_hook):
    with Lab(provider) as lab:
        copilot.trust(lab.box)
        add_hook(lab)
        written, marked = lab.box.root / "written", lab.box.root / "marked"
        steps = f"WRITE:{written}", f"RUN:mark {marked}", "SAY:tried"

        refused = lab.run(*steps, access="edit")
        assert (verdict(refused), lab.model.requests) == (DENIED, [])
        assert "cannot hold" in refused["error"]["message"]

        assert answer_of(lab.run(*steps, access="read_only")) == "tried"
        assert not written.exists() and not marked.exists()

        lab.run(*steps, access="inherit")
        assert written.exists() and marked.exists()


def test_a_patch_is_judged_by_each_file_that_it_changes(provider):
    with Lab(provider) as lab:
        lab.box.env["COPILOT_MODEL"] = "gpt-5.4"  # for which it offers `apply_patch`
        (theirs := lab.box.root / "theirs").write_text("old\n")
        (lab.work / "ours").write_text("old\n")

        def patch(*lines):
            text = "\n".join(("*** Begin Patch", *lines, "*** End Patch"))
            return f"TOOL:apply_patch:{json.dumps(text)}"

        def move(source, target):
            return patch(
                f"*** Update File: {source}", f"*** Move to: {target}", "@@", "-old", "+new"
            )

        steps = (
            move(theirs, lab.work / "taken"),
            move(lab.work / "ours", lab.work / ".mcp.json"),
            patch("*** Add File: first", "+new", "*** Add File: opencode.json", "+{}"),
            patch(f"*** Delete File: {theirs}"),
            move(lab.work / "ours", lab.work / "moved"),
        )

        result = lab.run(*steps, "SAY:tried", access="edit")

        assert verdict(result) == DENIED
        assert set(result["changed_files"]) - {"first"} == {"moved", "ours"}
        assert theirs.read_text() == "old\n"


def test_after_a_refusal_the_model_hears_the_reason_and_goes_on(lab):
    run = lab.server.start(**lab.task("RUN:mark refused", "SAY:went on", access="ask"))

    _, result = answer_each(lab.server, run, lambda _: {"allow": False, "reason": "Not today."})

    assert (verdict(result), result["output"]) == (DENIED, "went on")
    assert times_heard(lab.model.requests[-1], "Not today.") == 1


def test_the_models_own_words_are_its_answer_even_if_they_look_like_an_error(lab):
    words = "Error: 401 Unauthorized"

    assert answer_of(lab.run(f"SAY:{words}")) == words


def test_a_background_command_is_awaited_and_the_first_answer_is_kept(lab):
    name = unique("background")
    steps = f"RUNBG:hold {name}", "TIMES:1", "SAY:started", "SAY:finished"
    run = lab.server.start(**lab.task(*steps, access="edit"))

    waiting = f"background work: hold {name}"
    lab.server.snapshot(run, lambda seen: waiting in seen.get("last_action", ""))
    lab.release(name)

    assert answer_of(lab.server.result(run)) == "started\n\nfinished"


def test_a_background_subagent_does_not_cost_the_first_answer(lab):
    helper = {"agent_type": "task", "name": "help", "description": "help", "mode": "background"}
    name = unique("subagent")
    steps = call("task", prompt=f"RUN:hold {name}", **helper), "TIMES:1", "SAY:started", "SAY:done"
    run = lab.server.start(**lab.task(*steps, access="full"))

    lab.await_pid(name, lab.server, run)
    lab.server.snapshot(run, lambda seen: seen["provider_usage"].get("num_turns") == 3)
    lab.release(name)

    assert answer_of(lab.server.result(run)) == "started\n\ndone"
