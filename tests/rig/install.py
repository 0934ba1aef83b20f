"""Install the CLIs from npm or PyPI without running any package's scripts."""

import fcntl
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.rig.clis import (
    NODE,
    OTHER_PINS,
    PINS,
    Pin,
    copy_directory,
    installed_release,
    pin_of,
    pinned_link,
    rig_directory,
)

_UNPACK_BROTLI = """
const fs = require("fs"), [source, target] = process.argv.slice(1);
fs.writeFileSync(target, require("zlib").brotliDecompressSync(fs.readFileSync(source)));
"""


def install_clis() -> Path:
    """Install each pinned CLI that is missing, and the other pins, under the folder returned."""
    install_pins(PINS | OTHER_PINS)
    return rig_directory() / "pinned"


def install_pins(pins: Mapping[str, Pin]) -> None:
    with _install_lock(), ThreadPoolExecutor(3) as pool:
        links = {pinned_link(name, pin): pin for name, pin in pins.items()}
        missing = [link for link in links if not link.exists()]
        for job in [pool.submit(_install, link, links[link]) for link in missing]:
            job.result()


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
    elif pin.needs_new_node:
        install_pins({"node": NODE})
    folder = copy_directory(provider, version)
    with _install_lock():
        is_there = is_pinned or (folder / provider).exists()
        if not is_there or installed_release(provider, version) != pin.package_version:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            if not is_pinned:
                _install(folder / provider, pin)
            (folder / "installed").write_text(pin.package_version)
    return pin


@contextmanager
def _install_lock() -> Iterator[None]:
    rig_directory().mkdir(parents=True, exist_ok=True)
    with (rig_directory() / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _install(link: Path, pin: Pin) -> None:
    """Fetch the package into the folder of `link`, and point `link` at its program."""
    project = link.parent
    project.mkdir(parents=True, exist_ok=True)
    _expose(_fetch_from_pypi(project, pin) if pin.python else _fetch_from_npm(project, pin), link)


def _fetch_from_pypi(project: Path, pin: Pin) -> Path:
    venv, release = project / "venv", f"{pin.package}=={pin.package_version}"
    subprocess.run(["uv", "venv", "--allow-existing", f"--python={pin.python}", venv], check=True)
    flags = ["--quiet", "--no-build", "--compile-bytecode", f"--python={venv}"]
    subprocess.run(["uv", "pip", "install", *flags, release], cwd=project, check=True)
    return venv / pin.entry


def _fetch_from_npm(project: Path, pin: Pin) -> Path:
    platform = _node("-p", "`${process.platform}-${process.arch}`")
    dependencies = {pin.package.format(platform=platform): pin.package_version}
    manifest = {"private": True, "dependencies": dependencies}
    (project / "package.json").write_text(json.dumps(manifest, indent=2))
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"]
    subprocess.run(["npm", "install", *flags], cwd=project, check=True)
    return project / "node_modules" / pin.entry.format(platform=platform)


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
