"""What can be told of this machine without starting a process, and so at start-up."""

import os
import shutil
import sys
import threading
from collections.abc import Mapping

from agentnave.adapters.posix.keeper.machine import ThisMachine
from agentnave.adapters.posix.machine_rules import machine_rules
from agentnave.domain import limits
from agentnave.domain.overview import Overview
from agentnave.settings import SANDBOX_IS_OFF, Settings


def survey(settings: Settings, environ: Mapping[str, str]) -> Overview:
    return Overview(_not_installed(settings, environ), known_sandbox_problem(settings, environ))


def known_sandbox_problem(settings: Settings, environ: Mapping[str, str]) -> str | None:
    if settings.sandbox == "off":
        return SANDBOX_IS_OFF
    if sys.platform == "linux" and not shutil.which("bwrap", path=environ.get("PATH", os.defpath)):
        return "bwrap is not on PATH; install the package bubblewrap"
    return None


def _not_installed(settings: Settings, environ: Mapping[str, str]) -> tuple[str, ...]:
    machine = ThisMachine(**machine_rules(environ, settings.bin, (), ()))
    missing: list[str] = []

    def search() -> None:
        for name in settings.policy.permitted:
            if machine.locate(name, settings.executable_of(name))[0] is None:
                missing.append(name)

    # In a thread, since a dead network mount blocks whoever touches it.
    searching = threading.Thread(target=search, daemon=True)
    searching.start()
    searching.join(limits.PATH_SEARCH_SECONDS)
    return tuple(missing)
