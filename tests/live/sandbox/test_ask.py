"""Under `ask`, a covered command runs in the sandbox, and only an approved one leaves it."""

import re

import pytest

from tests.live.lab import Lab, answer_each, verdict
from tests.live.sandbox.steps import DENIED, outputs_heard, running
from tests.rig.script import WRITTEN


@pytest.mark.oldest
def test_only_an_approval_or_the_operator_takes_a_command_out(provider):
    with Lab(provider) as lab, lab.serve(ALLOW_COMMANDS="mkdir") as server:
        out, needing_approval = lab.folder("outside"), lab.traits.needing_approval
        (lab.work / ".qwen").mkdir()
        asking = (
            f"mark inside-too > {out}/redirected",
            f"mark {out}/substituted-${{UNSET:-42}}",
            f"bash -c 'mark {out}/wrapped'",
            f"mark {out}/listed && ls  ",
            f"ASK=1 mark {out}/asked-for",
            f"touch {out}/remembered",
        )
        refused = f"ASK=1 mark {out}/refused"
        steps = (
            *running("mark inside", f"mark {out}/covered"),
            *map(needing_approval, (*asking, refused, f"touch {out}/after", f"mkdir {out}/own")),
            *running(f"mark {out}/covered-later"),
            f"WRITE:{lab.work}/.qwen/notes",
            "SAY:tried",
        )

        def answer_for(approval):
            remember = {"remember": "touch"} if "/remembered" in approval["detail"] else {}
            return {"allow": "/refused" not in approval["detail"], **remember}

        run = server.start(**lab.task(*steps, access="ask", allow_commands=["mark"]))
        (*commands, edit), result = answer_each(server, run, answer_for)

        print(result, *outputs_heard(lab), sep="\n")  # shown with a failure
        target_in = re.compile(rf"{out}/[a-z-]+").findall
        seen = [target_in(approval["detail"]) for approval in commands]
        assert seen == [target_in(command) for command in (*asking, refused)]
        assert {path.name for path in out.iterdir()} == {
            *(".git", "redirected", "substituted-42", "wrapped", "listed", "asked-for"),
            *("remembered", "after", "own"),
        }
        assert result["changed_files"] == [".qwen/notes", "inside", "inside-too"]
        assert f"+{WRITTEN.strip()}" in edit["preview"]
        assert lab.traits.explains_stops == ("`ASK=1 `" in outputs_heard(lab)[1])
        assert verdict(result) == DENIED
