"""The manual's exchanges, as they are written, on the real CLIs."""

from contextlib import ExitStack

import pytest

from tests.live.jobs import start_afresh
from tests.live.lab import Lab, server_environment, times_heard
from tests.live.terminal.windows import no_tmux_left
from tests.rig import Sandbox
from tests.rig.cued_model import CuedModel
from tests.support.manual import example, play
from tests.support.server import Server
from tests.support.workspace import registered

PROJECT = {
    ".gitignore": "__pycache__\n",
    "slug.py": "def slug(title):\n    return title\n",
    "test_slug.py": (
        "import unittest\nfrom slug import slug\n"
        "class Slug(unittest.TestCase):\n"
        "    def test_words(self): self.assertEqual(slug('A B'), 'a-b')\n"
    ),
}
TASK = "Make test_slug.py pass."
HALF, WHOLE = "title.replace(' ', '-')", "title.lower().replace(' ', '-')"


def returning(expression):
    return f'RUN:sed -i "s/return .*/return {expression}/" slug.py'


class Reader(ExitStack):
    """One who has the manual's project, its providers and the plugin's toolsets."""

    def __init__(self):
        super().__init__()
        self.model = self.enter_context(CuedModel())
        self.box = self.enter_context(Sandbox(self.model.url, "claude", "codex", "grok"))
        env = server_environment(self.box, TOOLSETS="team,workspace", MAX_WAIT_SECONDS=140)
        self.server = self.enter_context(Server(env, cwd=self.box.root))
        self.source = self.box.work / "slug.py"
        start_afresh(self.box, PROJECT)
        looking = "RUN:cat slug.py test_slug.py"
        self.model.on("codex", TASK, looking, returning(HALF), "SAY:Fixed. All tests pass.")

    def play(self, exchange):
        play(exchange, self.server, self.box.work)

    def last_request(self, provider):
        return [request for request in self.model.requests if request.cli == provider][-1]


@pytest.fixture
def reader(pinned_clis):
    with Reader() as reader:
        yield reader


def test_the_readmes_exchange(reader):
    reader.play(example("README", "An exchange"))


def test_a_second_opinion(reader):
    reader.source.write_text(changed := f"def slug(title):\n    return {HALF}\n")
    answers = {"codex": "slug() keeps capitals.", "grok": "No faults."}
    for provider, answer in answers.items():
        reader.model.on(provider, "Review", "RUN:git diff", returning(WHOLE), f"SAY:{answer}")

    reader.play(example("recipes", "A second opinion"))

    assert all(HALF in reader.last_request(provider).tool_outputs[0] for provider in answers)
    assert reader.source.read_text() == changed


def test_fix_and_verify(reader):
    reader.model.on("codex", "'A-B' != 'a-b'", returning(WHOLE), "SAY:Now it passes.")

    reader.play(example("recipes", "Fix and verify"))


def test_best_of_three(reader):
    reader.model.on("claude", TASK, returning("title.lower()"), "SAY:Fixed.")
    reader.model.on("grok", TASK, returning(WHOLE), "SAY:Fixed.")

    reader.play(example("recipes", "Best of three"))

    assert (WHOLE in reader.source.read_text(), registered(reader.box.work)) == (True, [])


def test_a_hand_off(reader):
    reader.model.on("codex", TASK, returning(HALF), "HTTP:402")
    reader.model.on("grok", "Finish this task.", returning(WHOLE), "SAY:Finished.")

    reader.play(example("recipes", "A hand-off when a quota runs out"))

    assert all(times_heard(reader.last_request("grok"), text) for text in (TASK, "sed -i"))


def test_a_window(pinned_clis):
    with Lab("claude") as lab, no_tmux_left(lab.box.env), lab.serve(TOOLSETS="terminal") as server:
        play(example("terminal", "Terminal mode"), server, lab.work)
        lab.await_request("Fix the build")
