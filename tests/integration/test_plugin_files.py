"""The plugin's skills and manual. test_public_interface.py checks its generated files."""

import json
import re

from agentnave.adapters.hosts.plugin import TOOLSETS
from agentnave.adapters.hosts.table import HOSTS
from tests.support.plugin import ROOT, documented
from tests.support.standin_server import StandinServer


def test_the_skills_name_only_what_the_plugins_server_has(tmp_path):
    with StandinServer(tmp_path, TOOLSETS=",".join(TOOLSETS)) as server:
        served = set(re.findall(r'"(\w+)"', json.dumps(server.request("tools/list"))))

    skills = "".join(file.read_text() for file in ROOT.glob("skills/*/SKILL.md"))
    named = set(re.findall(r"`([a-z_]+)`", skills))
    assert {"start_agents", "verify"} <= named
    assert named - served == {"files_reviewed"}, "only that is a field of the findings"


def test_the_readme_installs_as_the_manual_does():
    readme = (ROOT / "README.md").read_text()

    for host in ("claude", "codex", "gemini"):
        assert documented(host, "Install").replace("SOURCE", "./") in readme
    assert "mcp add" not in readme


def test_the_manual_has_every_host_and_marks_those_that_were_not_run():
    manual = (ROOT / "docs/install.md").read_text()

    rows = dict(re.findall(r"^\| `([a-z-]+)` \| (yes|\*\*no\*\*) \|", manual, re.MULTILINE))
    assert rows == {name: "yes" if host.was_run else "**no**" for name, host in HOSTS.items()}
