"""The rig hands out the CLIs that it pins, and no others."""

import re
import shutil
import subprocess

import pytest

from tests.rig import PINS, PROVIDERS, Sandbox, ScriptedModel

pytestmark = pytest.mark.usefixtures("pinned_clis")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_pinned_cli_reports_its_pinned_version(provider: str) -> None:
    with ScriptedModel() as model, Sandbox(model.url, provider) as box:
        printed = subprocess.check_output(
            [provider, "--version"], cwd=box.work, env=box.env, stdin=subprocess.DEVNULL, text=True
        )

    assert re.findall(r"\d+\.\d+\.\d+", printed)[:1] == [PINS[provider].version]


def test_a_sandbox_finds_only_the_clis_it_was_asked_for() -> None:
    with ScriptedModel() as model, Sandbox(model.url, "grok") as box:
        found = [name for name in PROVIDERS if shutil.which(name, path=box.env["PATH"])]

    assert found == ["grok"]
