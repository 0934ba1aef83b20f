"""The shared ACP channel, above all with real CLIs that it knows nothing of."""

import pytest

from tests.live.lab import Lab, answer_of, unique, verdict
from tests.live.test_approvals import decide

pytestmark = pytest.mark.usefixtures("pinned_clis")


def test_an_agent_that_offers_resume_is_held_to_each_level_and_to_its_directory():
    with Lab("grok") as lab:
        command = f"{lab.box.bin / 'grok'} agent stdio"
        with lab.serve(ACP_GUEST=command, MAX_ACCESS="full") as server:

            def task(*steps, **arguments):
                return lab.task(*steps, provider="guest", **arguments)

            first = server.run(**task("RUN:mark full", "SAY:remembered", access="full"))
            again = {"session_id": first["session_id"]}
            inherited = server.run(**task("RUN:mark inherit", access="inherit", **again))
            run = server.start(
                **task("RUN:mark ask", "RUN:touch sly", "RECALL", access="ask", **again)
            )
            asked, approved = decide(server, run, lambda _: True)
            assert "read_only" in server.error("start_agent", **task("SAY:no", access="read_only"))
        with lab.serve(ACP_GUEST=command) as stranger:  # it does not know where the session began
            moved = stranger.run(**task("RECALL", cwd=str(lab.folder("elsewhere")), **again))

    assert (answer_of(first), first["changed_files"]) == ("remembered", ["full"])
    assert (verdict(inherited), inherited["changed_files"]) == (
        ("blocked", "permission_denied"),
        [],
    )
    assert [approval["detail"] for approval in asked] == ["mark ask"]
    assert answer_of(approved) == "RECALL:remembered"
    assert "without asking" in approved["warnings"][0]
    assert verdict(moved) == ("failed", "session_not_found")


def test_an_agent_that_only_loads_sessions_does_not_replay_them_into_the_answer():
    with Lab("gemini") as lab, lab.serve(ACP_GUEST=f"{lab.box.bin / 'gemini'} --acp") as server:
        word = unique("word")
        first = server.run(**lab.task(f"SAY:{word}", provider="guest"))
        second = server.run(**lab.task("RECALL", provider="guest", session_id=first["session_id"]))

    assert (answer_of(second), second["provider_usage"]) == (f"RECALL:{word}", {})


@pytest.mark.parametrize("name", ["grok", "opencode", "gemini"])
def test_a_flag_that_the_cli_rejects_is_a_mismatch(shared_lab, name):
    lab = shared_lab(name)
    with lab.serve(**{f"ARGS_{name.upper()}": "--no-such-flag"}) as server:
        result = server.run(**lab.task("SAY:hello"))

    assert verdict(result) == ("failed", "cli_mismatch")
    assert lab.profile.tested_version in result["error"]["hint"]
