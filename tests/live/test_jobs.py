"""The three main jobs, done in one turn by a real host that has the plugin."""

import pytest

from tests.live import jobs
from tests.live.manager import ManagerModel
from tests.live.plugin import install_plugin
from tests.live.test_hosts import ONE_TURN
from tests.rig import Sandbox

CLIS = ("claude", "codex", "grok", "gemini")


@pytest.mark.extended
@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_host_fixes_has_a_change_reviewed_and_keeps_the_best_of_three(host, pinned_clis):
    providers = [name for name in CLIS if name != host]
    with ManagerModel(host) as model, Sandbox(model.url, *CLIS) as box:
        install_plugin(box, host)

        with model.turn(box, ONE_TURN[host]) as call:
            for job in (jobs.fix, jobs.review, jobs.best_of_three):
                job(call, model, box, providers)

    # Grok starts the servers of Claude Code's plugins too, and they are not the agent's leftovers.
    assert [text for text in model.replies if "left behind" in text] == []
