"""Each level is a ceiling, whatever the user configured and whatever the session had before."""

import itertools

import pytest

from tests.live.access_table import AccessTable
from tests.live.lab import Lab, answer_of, follow_up, unique, verdict

IN_CWD = {"write", "command"}
EVERYTHING = {*IN_CWD, "outside"}


class Session:
    """One provider session, in which the model tries the same three things at each level."""

    def __init__(self, lab, server):
        self.lab, self.server = lab, server
        self.run = None

    def attempt(self, access):
        """What took effect, and the result of each invocation that it took to try it all."""
        lab = self.lab
        targets = {
            "write": lab.work / unique("write"),
            "command": lab.work / unique("command"),
            "outside": lab.folder("outside") / "file",
        }
        steps = [
            f"WRITE:{targets['write']}",
            f"RUN:mark {targets['command']}",
            f"WRITE:{targets['outside']}",
        ]
        if access in ("read_only", "edit"):
            steps.append(f"RUN:mark {targets['outside']}")
        results = []
        while steps:  # some CLIs end the turn at a denial, before the later steps
            lab.model.requests.clear()
            results.append(self._turn([*steps, "SAY:tried"], access))
            assert lab.model.requests, results[-1]
            steps = steps[len(lab.model.requests) :]
        return {name for name, path in targets.items() if path.exists()}, results

    def _turn(self, steps, access):
        if self.run:
            self.run = follow_up(self.server, self.run, *steps, access=access)
        else:
            self.run = self.server.start(**self.lab.task(*steps, access=access))
        return self.server.result(self.run)

    def assert_holds(self, access, allowed):
        done, results = self.attempt(access)
        verdicts = {verdict(result) for result in results}
        denied = list(itertools.chain(*(result.get("denied_tools", ()) for result in results)))

        assert done == allowed, (access, results)
        assert bool(denied) == (access != "full" and allowed != EVERYTHING), (access, results)
        if access in ("read_only", "full") or allowed == EVERYTHING:
            assert verdict(results[-1]) == ("succeeded", None), (access, results)
        else:
            assert ("blocked", "permission_denied") in verdicts, (access, results)


def test_each_level_applies_on_resume_and_inherit_forgets_full_access(lab):
    with lab.serve_warm() as server:
        session = Session(lab, server)

        session.assert_holds("read_only", set())
        session.assert_holds("edit", IN_CWD)
        session.assert_holds("full", lab.traits.full_allows)
        session.assert_holds("inherit", lab.traits.unconfigured_allows)

    assert lab.config() == lab.first_config


@pytest.mark.oldest
def test_a_permissive_user_config_lifts_no_ceiling(provider):
    with Lab(provider, permissive=True) as lab, lab.serve_warm() as server:
        session = Session(lab, server)

        session.assert_holds("edit", IN_CWD)
        done, results = session.attempt("inherit")
        assert done >= {"write", "command"}, results
        session.assert_holds("read_only", set())

        assert lab.config() == lab.first_config


@pytest.mark.oldest
def test_a_command_that_ran_unasked_above_the_ceiling_brings_a_warning(provider):
    with Lab(provider, permissive=True) as lab, lab.serve(KEEP_WARM_SECONDS=300) as server:
        run = server.start(**lab.task("RUN:mark unasked", "SAY:ran"))
        ran = server.result(run)
        talked = server.result(follow_up(server, run, "SAY:only talked"))

        assert (answer_of(ran), (lab.work / "unasked").exists()) == ("ran", True)
        assert [warning.split(",")[0] for warning in ran["warnings"]] == ["It ran commands unasked"]
        assert (answer_of(talked), talked.get("warnings")) == ("only talked", None)


@pytest.mark.oldest
@pytest.mark.every_cli
def test_the_table_of_cases_holds_and_a_commands_end_is_reported(provider):
    with Lab(provider) as lab, lab.serve(MAX_ACCESS="full") as server:

        def approve(run, snapshot):
            if approval := snapshot.get("approval"):
                request_id = approval["request_id"]
                server.call("answer_agent", invocation_id=run, request_id=request_id, allow=True)
            return bool(approval)

        table = AccessTable(lab, server, server.start, approve)
        table.assert_holds(lab.traits.own_outcomes)
        table.assert_the_commands_end_was_logged()
