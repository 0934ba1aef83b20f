"""Finds out whether the sandbox holds on this machine, by trying it.

Finding the program is not enough: Ubuntu 24.04 and many containers refuse it its namespaces.
"""

from __future__ import annotations

import os
import socket
import sys
import time
from contextlib import ExitStack

from ..scratch import Scratch, new_path
from . import Unavailable
from .command import CommandRunner, Job
from .rules import Rules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_TRIAL_SECONDS = 20
_CONNECT = """import _socket
for family, address in ((_socket.AF_INET, ("127.0.0.1", %d)), (_socket.AF_UNIX, %a)):
    try: _socket.socket(family).connect(address); print("connected")
    except OSError: print("refused")
"""
_SCRIPT = """echo > allowed; echo > ../forbidden; echo > .git/config; cat ../hidden/key
"$TRIAL_PYTHON" -I -S -c "$TRIAL_CODE"
"""
_APPARMOR = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"


def try_sandbox(given: Mapping[str, Any], environ: Mapping[str, str]) -> tuple[str, bool]:
    """The mechanism's name, and whether it can layer caches. Raises `Unavailable`."""
    if sys.platform == "linux":
        try:
            return _try(given, environ, layers_caches=True), True
        except Unavailable:
            pass
    return _try(given, environ, layers_caches=False), False


def _try(given: Mapping[str, Any], environ: Mapping[str, str], layers_caches: bool) -> str:
    scratch = Scratch(new_path(environ))
    try:
        scratch.unreachable_folder()
        return _try_in(os.path.realpath(scratch.folder()), given, environ, layers_caches)
    except OSError as error:
        raise Unavailable(f"its trial failed ({error})") from None
    finally:
        scratch.remove()


def _try_in(
    root: str, given: Mapping[str, Any], environ: Mapping[str, str], layers_caches: bool
) -> str:
    # Seatbelt's profile keeps commands from writing in any other part of a run's private folder.
    work = temp = f"{root}/private/tmp"
    if sys.platform == "linux":
        work = f"{root}/private/work"
    for folder in (temp, work, f"{root}/private/hidden", f"{root}/cache"):
        os.makedirs(folder, exist_ok=True)
    with open(f"{root}/private/hidden/key", "w") as file:
        file.write("the-key")
    with socket.socket() as by_port, socket.socket(socket.AF_UNIX) as by_path:
        by_port.bind(("127.0.0.1", 0))
        # A socket's path must be short. On Linux, a name that starts with NUL needs no file.
        name = f"\0{root[-60:]}" if sys.platform == "linux" else f"/tmp/{root.split('/')[-2]}.s"
        by_path.bind(name)
        for listener in (by_port, by_path):
            listener.listen()
        code = _CONNECT % (by_port.getsockname()[1], name)
        rules = Rules(
            {
                **given,
                "writable": [work],
                "network": False,
                "can_ask": False,
                "hidden": [*given["hidden"], f"{root}/private/hidden"],
                "caches": [*given["caches"], ("", f"{root}/cache")],
            },
            {**environ, "TRIAL_PYTHON": os.path.realpath(sys.executable), "TRIAL_CODE": code},
            work,
            temp,
        )
        try:
            runner, output = _run(rules, layers_caches)
        finally:
            if sys.platform != "linux":
                os.unlink(name)
    if not os.path.exists(f"{work}/allowed"):
        raise Unavailable(_why_it_failed(output))
    has_leaked = (
        os.path.exists(f"{root}/private/forbidden")
        or os.path.exists(f"{work}/.git/config")
        or "the-key" in output
    )
    if has_leaked or output.split().count("refused") != 2:
        raise Unavailable(f"in a trial, {runner.mechanism.name} did not confine a command")
    return runner.mechanism.name


def _run(rules: Rules, layers_caches: bool) -> tuple[CommandRunner, str]:
    output = bytearray()
    runner = CommandRunner(rules, layers_caches, lambda _: None)
    give_up_at = time.monotonic() + _TRIAL_SECONDS
    job = Job(_SCRIPT, rules.cwd, os.defpath, output.extend, lambda: time.monotonic() < give_up_at)
    with ExitStack() as after_reply:
        runner.run(job, after_reply)
    return runner, output.decode(errors="replace").partition("\n[The sandbox")[0]


def _why_it_failed(output: str) -> str:
    said = " ".join(output.split())[:200] or "no output"
    if sys.platform != "linux":
        return f"sandbox-exec failed ({said}); it cannot run inside another sandbox"
    if "Unknown option" in output:
        return f"bubblewrap is too old ({said}); install version 0.5 or later"
    if _says(_APPARMOR, "1"):
        fix = "give bwrap an AppArmor profile that allows userns, as Ubuntu 24.04 needs"
    elif os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv"):
        fix = "start this container with user namespaces allowed, as docs/sandbox.md shows"
    else:
        fix = "allow user namespaces: by AppArmor on Ubuntu 24.04, or in a container's options"
    return f"bwrap failed ({said}); {fix}"


def _says(path: str, text: str) -> bool:
    try:
        with open(path) as file:
            return file.read().strip() == text
    except OSError:
        return False
