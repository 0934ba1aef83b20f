"""`python -m tests.rig COMMAND`. A command is a function of its arguments, listed in COMMANDS."""

import sys
from collections.abc import Callable
from pathlib import Path

from tests.rig.clis import PROVIDERS, chosen_version
from tests.rig.guests import GUESTS
from tests.rig.install import install_clis, install_pins, install_version
from tests.rig.isolation import exec_isolated

LIVE_TESTS = Path(__file__).resolve().parents[1] / "live"


def install(arguments: list[str]) -> None:
    """Install into $RIG_DIR: [pinned|oldest|newest|NUMBER [PROVIDER...]], or guests."""
    if arguments == ["guests"]:
        install_pins({name: guest.pin for name, guest in GUESTS.items()})
        return
    try:
        version, providers = chosen_version(*arguments[:1]), arguments[1:]
    except ValueError as problem:
        sys.exit(str(problem))
    if unknown := set(providers) - set(PROVIDERS):
        sys.exit(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(PROVIDERS)}")
    if version[0].isdigit() and len(providers) != 1:
        sys.exit(f"name the one provider that has a version {version}")
    if version == "pinned":
        print(install_clis())
        return
    for provider in providers or PROVIDERS:
        print(provider, install_version(provider, version).spec, flush=True)


def run(arguments: list[str]) -> None:
    """Run a command in a network namespace that has loopback only."""
    if not arguments:
        sys.exit("run needs a command")
    exec_isolated(arguments)


def test(arguments: list[str]) -> None:
    """Run pytest in such a namespace, on tests/live unless paths are given."""
    exec_isolated([sys.executable, "-m", "pytest", "-o", f"testpaths='{LIVE_TESTS}'", *arguments])


def record(arguments: list[str]) -> None:
    """Record the contract fixtures anew: all, or the providers, scenarios or `matrix` named."""
    if chosen_version() != "pinned":
        sys.exit("The fixtures are those of the pinned versions: unset RIG_VERSION.")
    exec_isolated([sys.executable, "-m", "tests.rig.recorder", *arguments])


def drift(arguments: list[str]) -> None:
    """Try the newest CLIs, and report what changed: [--version oldest|NUMBER] [PROVIDER...]."""
    from tests.rig.drift import check  # the other commands start without importing the server

    sys.exit(1 if check(arguments) else 0)


COMMANDS: dict[str, Callable[[list[str]], None]] = {
    command.__name__: command for command in (install, run, test, record, drift)
}


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0] not in COMMANDS:
        lines = [f"  {name:9}{command.__doc__}" for name, command in COMMANDS.items()]
        sys.exit("\n".join(["usage: python -m tests.rig COMMAND [ARGUMENTS]", *lines]))
    COMMANDS[arguments[0]](arguments[1:])


if __name__ == "__main__":
    main(sys.argv[1:])
