"""A CLI and its `node` are found on a bare PATH, and never in the directory under work."""

import os

import pytest

from agentnave.adapters.posix.keeper.executables import ExecutableSearch
from agentnave.application.ports.launcher import Program
from agentnave.domain.failure import LaunchError, Reason
from tests.support.launching import script

pytestmark = pytest.mark.anyio
CLI = Program("stand_in", "stand-in")
NODE_SCRIPT = "#!/usr/bin/env node\n"


def fake_node(path, word):
    return script(path, f"#!/bin/sh\necho {word}\n")


@pytest.mark.parametrize(
    "folder",
    [
        ".local/bin",
        ".stand-in/bin",
        ".npm-global/bin",
        ".volta/bin",
        ".bun/bin",
        ".local/share/pnpm",
        ".nvm/versions/node/v22.1.0/bin",
        ".local/share/fnm/node-versions/v22.1.0/installation/bin",
        ".asdf/shims",
        ".local/share/mise/shims",
    ],
)
async def test_the_usual_per_user_places_are_searched(plain_site, folder):
    path = script(plain_site.home / folder / "stand-in")

    assert (await plain_site.launcher().locate(CLI)).path == path


async def test_path_wins_and_other_copies_are_listed_once(plain_site):
    system = plain_site.root / "system"
    folders = (plain_site.bin, plain_site.home / ".local/bin", system)
    first, *others = (script(folder / "stand-in") for folder in folders)
    (plain_site.home / "bin").symlink_to(system)

    found = await plain_site.launcher(system_folders=[str(system)]).locate(CLI)

    assert found.path == first
    assert list(map(os.path.realpath, found.shadowed)) == others


async def test_the_newest_version_runs_with_the_node_beside_it(plain_site):
    fake_node(plain_site.bin / "node", "system")
    for version in ("v9.0.0", "v22.1.0"):
        folder = plain_site.home / ".nvm/versions/node" / version / "bin"
        script(folder / "stand-in", NODE_SCRIPT)
        fake_node(folder / "node", version)

    assert await plain_site.run(CLI) == "v22.1.0\n"


async def test_relative_path_entries_supply_neither_the_cli_nor_node(plain_site, monkeypatch):
    monkeypatch.chdir(plain_site.work)
    for name in ("stand-in", "node", "bin/stand-in", "bin/node"):
        fake_node(plain_site.work / name, "planted")
    script(plain_site.home / ".npm-global/bin/stand-in", NODE_SCRIPT)
    fake_node(plain_site.home / ".volta/bin/node", "genuine")
    launcher = plain_site.launcher({"PATH": ".::bin"})

    assert await plain_site.run(CLI, launcher=launcher) == "genuine\n"


async def test_a_relative_setting_means_the_servers_directory(plain_site, monkeypatch):
    monkeypatch.chdir(plain_site.home)
    fake_node(plain_site.home / "tools/cli", "chosen")
    fake_node(plain_site.work / "tools/cli", "planted")

    for setting in ("tools/cli", "~/tools/cli"):
        launcher = plain_site.launcher(binaries={"stand_in": setting})
        assert await plain_site.run(CLI, launcher=launcher) == "chosen\n"


async def test_a_failure_lists_where_it_looked_and_names_the_setting(plain_site):
    with pytest.raises(LaunchError) as refused:
        await plain_site.run(CLI, launcher=plain_site.launcher(system_folders=["/no/such/bin"]))

    failure = refused.value.failure
    assert failure.reason is Reason.NOT_INSTALLED
    for place in (str(plain_site.bin), "~/.local/bin", "~/.nvm/", "/no/such/bin"):
        assert place in failure.message
    assert "AGENTNAVE_BIN_STAND_IN" in failure.hint


@pytest.mark.parametrize(("platform", "added"), [("linux", ["port"]), ("darwin", ["brew", "port"])])
def test_a_native_cli_gets_its_package_managers_folder(tmp_path, monkeypatch, platform, added):
    script(tmp_path / "brew/git")
    cli = script(tmp_path / "port/stand-in")
    folders = [str(tmp_path / name) for name in ("brew", "absent", "port")]
    monkeypatch.setattr("sys.platform", platform)

    path = ExecutableSearch({"PATH": "/bin"}, folders).path_for(cli)

    assert path.split(":") == ["/bin", *(str(tmp_path / name) for name in added)]
