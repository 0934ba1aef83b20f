"""The rig hands out the CLIs that it installed, and no others."""

import re
import shutil
import subprocess

import pytest

from tests.rig import PROVIDERS, Sandbox, ScriptedModel, pin_of

pytestmark = pytest.mark.usefixtures("pinned_clis")


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.every_cli
def test_a_cli_reports_the_version_that_was_chosen(provider: str) -> None:
    with ScriptedModel() as model, Sandbox(model.url, provider) as box:
        printed = subprocess.check_output(
            [provider, "--version"], cwd=box.work, env=box.env, stdin=subprocess.DEVNULL, text=True
        )

    if pin_of(provider).version is None:
        pytest.skip("this package's version number is not the CLI's")
    assert re.findall(r"\d+\.\d+\.\d+", printed)[:1] == [pin_of(provider).version]


def test_a_sandbox_finds_only_the_clis_it_was_asked_for() -> None:
    with ScriptedModel() as model, Sandbox(model.url, "grok") as box:
        found = [name for name in PROVIDERS if shutil.which(name, path=box.env["PATH"])]

    assert found == ["grok"]


def test_a_missing_version_is_never_replaced_by_the_pinned_one(monkeypatch) -> None:
    with pytest.raises(RuntimeError, match=r"tests\.rig install 0\.0\.1 grok"):
        Sandbox("unused", "grok", version="0.0.1")
    monkeypatch.setenv("RIG_VERSION", "0.0.2")
    with pytest.raises(RuntimeError, match=r"tests\.rig install 0\.0\.2 grok"):
        Sandbox("unused", "grok")
    with Sandbox("unused", "grok", version="pinned") as box:
        assert (box.bin / "grok").exists()
