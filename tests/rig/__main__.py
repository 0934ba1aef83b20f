"""`python -m tests.rig COMMAND`. A command is a function of its arguments, listed in COMMANDS."""

import sys
from collections.abc import Callable
from pathlib import Path

from tests.rig.install import install_clis
from tests.rig.isolation import exec_isolated

LIVE_TESTS = Path(__file__).resolve().parents[1] / "live"


def install(arguments: list[str]) -> None:
    """Install the pinned CLIs into $RIG_DIR."""
    if arguments:
        sys.exit("install takes no arguments")
    print(install_clis())


def run(arguments: list[str]) -> None:
    """Run a command in a network namespace that has loopback only."""
    if not arguments:
        sys.exit("run needs a command")
    exec_isolated(arguments)


def test(arguments: list[str]) -> None:
    """Run pytest in such a namespace, on tests/live unless paths are given."""
    exec_isolated([sys.executable, "-m", "pytest", "-o", f"testpaths='{LIVE_TESTS}'", *arguments])


def record(arguments: list[str]) -> None:
    """Record tests/contract/fixtures anew: all, or the providers and scenarios named."""
    exec_isolated([sys.executable, "-m", "tests.rig.recorder", *arguments])


COMMANDS: dict[str, Callable[[list[str]], None]] = {
    command.__name__: command for command in (install, run, test, record)
}


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0] not in COMMANDS:
        lines = [f"  {name:9}{command.__doc__}" for name, command in COMMANDS.items()]
        sys.exit("\n".join(["usage: python -m tests.rig COMMAND [ARGUMENTS]", *lines]))
    COMMANDS[arguments[0]](arguments[1:])


if __name__ == "__main__":
    main(sys.argv[1:])
