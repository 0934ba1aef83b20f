"""Small real projects, built and tested inside the sandbox with the machine's own tools."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import distribution

import pytest

from tests.support.launching import script
from tests.support.sandboxed import SandboxedCli, link_programs

pytestmark = pytest.mark.anyio

PYTEST_AND_ITS_NEEDS = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
PYPROJECT = """[project]
name = "small"
version = "1"
requires-python = ">=3.11"
dependencies = ["pytest"]
[tool.uv]
no-index = true
environments = ["sys_platform != 'win32'"]
find-links = ["{wheels}"]
"""
PYTHON_TESTS = """import asyncio, multiprocessing, subprocess
def test_temp_folder(tmp_path): (tmp_path / "a").write_text("a")
def test_event_loop(): asyncio.run(asyncio.sleep(0))
def test_pool():
    with multiprocessing.get_context("fork").Pool(2) as pool: assert pool.map(abs, [-1]) == [1]
"""
NODE_TESTS = """const test = require("node:test"), assert = require("node:assert")
test("serves", async () => {
  const server = require("node:http").createServer((_, reply) => reply.end(require("dep")))
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening))
  const reply = await fetch(`http://127.0.0.1:${server.address().port}`)
  assert.equal(await reply.text(), "from dep")
  server.close(); server.closeAllConnections()
})
"""


def need(site, *programs):
    if sys.platform != "linux":
        pytest.skip("these tests describe bubblewrap")
    if missing := [name for name in programs if not shutil.which(name)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")
    link_programs(site.bin, *programs)


def outside(site, command, cwd=None):
    """As the user would run it, with no sandbox."""
    subprocess.run(["bash", "-ec", command], cwd=cwd or site.work, env=site.environ, check=True)


def files_in(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*") if not path.is_dir()}


def repack(name, folder):
    """Makes a wheel of an installed package, so that no registry is needed."""
    package = distribution(name)
    with zipfile.ZipFile(folder / f"{name}-{package.version}-py3-none-any.whl", "w") as wheel:
        for file in package.files:
            if ".." not in file.parts and file.suffix != ".pyc":
                wheel.write(file.locate(), str(file))


@pytest.fixture
def python_project(site):
    need(site, "uv")
    (site.bin / "uv").unlink()
    # The one on PATH may be a version manager's shim, which needs the real HOME.
    script(site.bin / "uv", f'#!/bin/sh\nexec {_real_uv()} "$@"\n')
    (wheels := site.root / "wheels").mkdir()
    for name in PYTEST_AND_ITS_NEEDS:
        repack(name, wheels)
    (site.work / "pyproject.toml").write_text(PYPROJECT.format(wheels=wheels))
    (site.work / "test_small.py").write_text(PYTHON_TESTS)


def _real_uv():
    ask = ["uv", "run", "-q", "--no-project", "--python", sys.executable, "printenv", "UV"]
    return subprocess.check_output(ask, text=True).strip()


@pytest.mark.parametrize("has_cache", [False, True])
async def test_pytest_through_uv(site, python_project, has_cache):
    if has_cache:
        outside(site, "uv sync -q; rm -r .venv uv.lock")
    home_before = files_in(site.home)
    cli = await SandboxedCli.start(site)

    for _ in range(2):
        output = await cli.output("uv run pytest -q")
        assert "3 passed" in output and "warning" not in output.lower(), output

    assert (cli.events, files_in(site.home), bool(home_before)) == ([], home_before, has_cache)


async def test_a_reviewer_can_run_the_tests_of_a_synced_project(site, python_project):
    outside(site, "uv sync -q")
    before = files_in(site.root / "work")
    cli = await SandboxedCli.start(site, ())

    assert "3 passed" in await cli.output("uv run pytest -q")
    assert (cli.events, files_in(site.root / "work")) == ([], before)


@pytest.mark.parametrize("has_cache", [False, True])
async def test_npm(site, has_cache):
    need(site, "node", "npm")
    (dep := site.root / "dep").mkdir()
    (dep / "package.json").write_text('{"name": "dep", "version": "1.0.0"}')
    (dep / "index.js").write_text('module.exports = "from dep"')
    outside(site, "npm pack --silent --offline", dep)
    if not has_cache:
        shutil.rmtree(site.home / ".npm")
    package = {"scripts": {"test": "node --test"}, "dependencies": {"dep": f"{dep}/dep-1.0.0.tgz"}}
    (site.work / "package.json").write_text(json.dumps(package))
    (site.work / "small.test.js").write_text(NODE_TESTS)
    home_before = files_in(site.home)
    cli, reviewer = await SandboxedCli.start(site), await SandboxedCli.start(site, ())

    await cli.output("npm install --no-audit")

    assert "pass 1" in await cli.output("npm test")
    assert "pass 1" in await reviewer.output("npm test")
    assert (cli.events, reviewer.events, files_in(site.home)) == ([], [], home_before)


async def test_make_with_a_c_compiler(site):
    need(site, "make", "cc", "as", "ld")
    (site.work / "small.c").write_text('#include <stdio.h>\nint main() { printf("%d\\n", 6 * 7); }')
    (site.work / "Makefile").write_text("test: small\n\t@./small\n")
    cli = await SandboxedCli.start(site)

    assert await cli.output("make -s -j2") == "42\n"
    assert cli.events == []


@pytest.mark.parametrize("writes", [False, True])
@pytest.mark.parametrize("tree", ["work", "linked"])
async def test_git_reads_and_cannot_commit(site, tree, writes):
    (site.home / ".gitconfig").write_text("[user]\nname = Rig\nemail = rig@example.invalid\n")
    outside(site, "git init -q; echo a > a; git add a; git commit -qm First")
    outside(site, "git worktree add -q ../linked; echo b | cat > a; echo b > ../linked/a")
    cwd, before = site.root / tree, files_in(site.work / ".git")
    cli = await SandboxedCli.start(site, [cwd] if writes else (), cwd=cwd)

    assert await cli.output("git status --short; git log --format=%s") == " M a\nFirst\n"
    assert (await cli.output("git diff")).endswith("-a\n+b\n")
    assert cli.events == []

    assert (await cli.run("git commit -qam Second"))[0] == 128
    assert [event.stop for event in cli.events] == ["protected"]
    assert files_in(site.work / ".git") == before


@pytest.mark.parametrize("tree", ["work", "linked"])
async def test_git_compares_a_file_that_lfs_keeps(site, tree):
    need(site, "git-lfs", "sh")
    (site.home / ".gitconfig").write_text("[user]\nname = Rig\nemail = rig@example.invalid\n")
    outside(site, "git init -q; git lfs install --local; git lfs track a; echo a > a; git add .")
    outside(site, "git commit -qm First; git worktree add -q ../linked; echo b > a; cp a ../linked")
    cwd, before = site.root / tree, files_in(site.work / ".git")
    cli = await SandboxedCli.start(site, [cwd], cwd=cwd)

    assert await cli.output("git status --short") == " M a\n"
    assert "+oid sha256:" in await cli.output("git diff")
    assert (await cli.run("env -u GIT_CONFIG_PARAMETERS git diff"))[0] == 128
    assert files_in(site.work / ".git") == before


async def test_lfs_reads_the_users_store_and_a_new_repository_keeps_its_own(site):
    need(site, "git-lfs", "sh")
    (site.home / ".gitconfig").write_text("[user]\nname = Rig\nemail = rig@example.invalid\n")
    outside(site, "git init -q; git lfs install; git lfs track a; echo old > a; git add .")
    outside(site, "git commit -qm First")
    cli = await SandboxedCli.start(site)

    assert await cli.output("git cat-file --filters HEAD:a") == "old\n"
    assert await cli.output("git clone -q . copy && cat copy/a") == "old\n"
    await cli.output("cd copy && echo new > a && git commit -qam Second")
    stored = (site.work / "copy/.git/lfs/objects").glob("*/*/*")
    assert sorted(file.read_text() for file in stored) == ["new\n", "old\n"]
