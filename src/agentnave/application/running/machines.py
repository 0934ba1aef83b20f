"""The places where CLIs can run: this machine, and the operator's remotes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from agentnave.application.ports.launcher import ProcessLauncher
from agentnave.application.ports.sandbox import Sandbox
from agentnave.application.running.slots import Slots
from agentnave.domain.errors import InvalidRequest


@dataclass(frozen=True, slots=True)
class Machine:
    launcher: ProcessLauncher
    sandbox: Sandbox
    slots: Slots


class Machines:
    def __init__(
        self,
        local: ProcessLauncher,
        remotes: Mapping[str, ProcessLauncher],
        sandbox_of: Callable[[ProcessLauncher], Sandbox],
        max_concurrent: int,
    ) -> None:
        launchers: dict[str | None, ProcessLauncher] = {None: local, **remotes}
        self._machines = {
            name: Machine(launcher, sandbox_of(launcher), Slots(max_concurrent))
            for name, launcher in launchers.items()
        }
        self._remote_names = ", ".join(remotes) or "none"

    def get(self, remote: str | None) -> Machine:
        if machine := self._machines.get(remote):
            return machine
        raise InvalidRequest(
            f"there is no remote {str(remote)[:80]!r}; "
            f"AGENTNAVE_REMOTE_<NAME> defines these: {self._remote_names}"
        )
