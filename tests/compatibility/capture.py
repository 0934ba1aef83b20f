"""Records the checked-out commit as a release. docs/compatibility.md says when and how."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.compatibility import interface, journal, window
from tests.compatibility.recorded import RELEASES, save
from tests.rig.isolation import exec_isolated, require_isolation


def git(*arguments):
    command = ["git", "-C", str(Path(__file__).parents[2]), *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def main():
    try:
        require_isolation()
    except RuntimeError:
        exec_isolated([sys.executable, "-m", "tests.compatibility.capture"])
    if git("status", "--porcelain", "src"):
        sys.exit("src/ differs from the commit. Check out the release as it was, then retry.")
    release = RELEASES / git("rev-parse", "--short=7", "HEAD")
    if release.exists():
        sys.exit(f"{release} exists, and a release's files are never written again.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        for name in ("release", "interface"):
            (folder / name).mkdir()
        save(folder / "release/interface.json", interface.describe(folder / "interface"))
        journal.capture(folder / "release", folder)
        window.capture(folder / "release")
        shutil.copytree(folder / "release", release)
    print(release)


if __name__ == "__main__":
    main()
