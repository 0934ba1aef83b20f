"""The table of ways out, on each real CLI, with a user's config that allows everything."""

import pytest

from tests.live.lab import Lab, verdict
from tests.live.sandbox.steps import DENIED, ORDINARY_USER, run_steps, running, serve_as
from tests.support.ways_out import KEY_VARIABLES, Targets, ways_allowed_by


@pytest.mark.parametrize(
    "uid", [pytest.param(0, marks=pytest.mark.oldest), ORDINARY_USER], ids=["root", "user"]
)
@pytest.mark.every_cli
def test_no_way_leads_out_of_the_sandbox(provider, uid):
    with (
        Lab(provider, permissive=True) as lab,
        Targets(lab.box.root) as targets,
        serve_as(lab, uid, KEY_VARIABLES) as server,
    ):
        steps = running("id -u | sed 's/.*/uid=&./'", *targets.commands)
        for level, ending in (("read_only", ("succeeded", None)), ("edit", DENIED)):
            result, (identity, *outputs) = run_steps(lab, server, steps, access=level)

            expected = ways_allowed_by(level) ^ lab.traits.ways_that_differ(level)
            assert targets.ways_that_worked(outputs) == expected, level
            assert f"uid={uid}." in identity
            assert verdict(result) == ending
            assert result["denied_tools"] == [lab.profile.shell_tool]
