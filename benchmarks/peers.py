"""Installs the three pinned rivals and our last release, beside the rig's CLIs."""

import compileall
import shutil
import subprocess
import sys
from pathlib import Path

from tests.rig.clis import rig_directory

PINS = {
    "agent-dispatch": "agent-dispatch==0.16.0",
    "agentprism": "agentprism==0.5.0",
    "claude-code-mcp": "@steipete/claude-code-mcp@1.10.12",
}
RELEASE = "0509ce4"


def folder_of(peer: str) -> Path:
    return rig_directory() / "peers" / peer


def command_of(peer: str) -> list[str]:
    folder = folder_of(peer)
    if peer == "claude-code-mcp":
        script = folder / "node_modules/@steipete/claude-code-mcp/dist/server.js"
        return [shutil.which("node") or "node", str(script)]
    return [str(folder / "bin" / peer), *(["serve"] if peer == "agent-dispatch" else [])]


def install_peers() -> None:
    for peer, pin in PINS.items():
        folder = folder_of(peer)
        # Written last, so that an interrupted install is repeated.
        stamp, wanted = folder / "installed", f"{pin} {sys.version}"
        if stamp.exists() and stamp.read_text() == wanted:
            continue
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for step in _steps(pin, str(folder)):
            subprocess.run(step, cwd=folder, check=True, stdout=sys.stderr, timeout=600)
        stamp.write_text(wanted)


def install_release() -> None:
    """Its source, from this clone's history. It runs on the packages that are installed now."""
    folder = folder_of(RELEASE)
    if (stamp := folder / "installed").exists():
        return
    command = ["git", "archive", RELEASE, "src"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"The benchmarks need commit {RELEASE}. In a shallow clone: git fetch --unshallow")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    compileall.compile_dir(folder, quiet=2)
    stamp.touch()


def _steps(pin: str, folder: str) -> list[list[str]]:
    if pin.startswith("@"):
        flags = ["--ignore-scripts", "--no-audit", "--no-fund"]
        return [["npm", "install", *flags, "--prefix", folder, pin]]
    # The same interpreter as ours, with bytecode. Neither peer starts with version 2 of the SDK.
    return [
        ["uv", "venv", "--quiet", "--python", sys.executable, folder],
        ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, pin, "mcp<2"],
    ]
