"""Install the pinned CLIs from npm without running any package's scripts."""

import fcntl
import json
import os
import subprocess
from pathlib import Path

from tests.rig.clis import PINS, is_installed, rig_directory, stamp, stamp_file

_UNPACK_BROTLI = """
const fs = require("fs"), [source, target] = process.argv.slice(1);
fs.writeFileSync(target, require("zlib").brotliDecompressSync(fs.readFileSync(source)));
"""


def install_clis() -> Path:
    """Leave one executable per provider in the folder returned."""
    rig = rig_directory()
    (rig / "bin").mkdir(parents=True, exist_ok=True)
    with (rig / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_installed():
            stamp_file().unlink(missing_ok=True)
            modules = _fetch_packages(rig / "npm")
            platform = _node("-p", "`${process.platform}-${process.arch}`")
            for provider, pin in PINS.items():
                _expose(modules / pin.entry.format(platform=platform), rig / "bin" / provider)
            stamp_file().write_text(stamp())
    return rig / "bin"


def _fetch_packages(project: Path) -> Path:
    project.mkdir(exist_ok=True)
    dependencies = {pin.package: pin.package_version for pin in PINS.values()}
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
