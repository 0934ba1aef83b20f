"""Install the CLIs from npm without running any package's scripts."""

import fcntl
import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.rig.clis import (
    PINS,
    Pin,
    copy_directory,
    installed_release,
    is_installed,
    pin_of,
    rig_directory,
    stamp,
    stamp_file,
)

_UNPACK_BROTLI = """
const fs = require("fs"), [source, target] = process.argv.slice(1);
fs.writeFileSync(target, require("zlib").brotliDecompressSync(fs.readFileSync(source)));
"""


def install_clis() -> Path:
    """Leave one executable per provider in the folder returned."""
    rig = rig_directory()
    (rig / "bin").mkdir(parents=True, exist_ok=True)
    with _install_lock():
        if not is_installed():
            stamp_file().unlink(missing_ok=True)
            _install(rig / "npm", {rig / "bin" / name: pin for name, pin in PINS.items()})
            stamp_file().write_text(stamp())
    return rig / "bin"


def install_version(provider: str, version: str) -> Pin:
    """Install another version beside the pinned one, in place of what had that name before."""
    if version == "newest":
        query = ["npm", "view", f"{PINS[provider].package}@latest", "version"]
        pin = PINS[provider].at(subprocess.check_output(query, text=True).strip())
    else:
        pin = pin_of(provider, version)
    is_pinned = pin == PINS[provider]
    if is_pinned:
        install_clis()
    folder = copy_directory(provider, version)
    with _install_lock():
        is_there = is_pinned or (folder / provider).exists()
        if not is_there or installed_release(provider, version) != pin.package_version:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            if not is_pinned:
                _install(folder, {folder / provider: pin})
            (folder / "installed").write_text(pin.package_version)
    return pin


@contextmanager
def _install_lock() -> Iterator[None]:
    rig_directory().mkdir(parents=True, exist_ok=True)
    with (rig_directory() / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _install(project: Path, links: dict[Path, Pin]) -> None:
    modules = _fetch_packages(project, links.values())
    platform = _node("-p", "`${process.platform}-${process.arch}`")
    for link, pin in links.items():
        _expose(modules / pin.entry.format(platform=platform), link)


def _fetch_packages(project: Path, pins: Iterable[Pin]) -> Path:
    project.mkdir(exist_ok=True)
    dependencies = {pin.package: pin.package_version for pin in pins}
    manifest = {"private": True, "dependencies": dependencies}
    (project / "package.json").write_text(json.dumps(manifest, indent=2))
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"]
    subprocess.run(["npm", "install", *flags], cwd=project, check=True)
    return project / "node_modules"


def _expose(entry: Path, link: Path) -> None:
    if entry.suffix == ".br":
        packed, entry = entry, entry.with_suffix("")
        entry.unlink(missing_ok=True)
        _node("-e", _UNPACK_BROTLI, str(packed), str(entry))
    entry.chmod(0o755)
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(entry, link.parent))


def _node(*arguments: str) -> str:
    return subprocess.check_output(["node", *arguments], text=True).strip()
