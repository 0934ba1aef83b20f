"""The keeper's main loop.

It answers queries, launches one CLI, relays its input and output, ends all its processes, and
reports how it ended. A local keeper then waits for another run if it is sure that nothing is left
of this one, and otherwise exits.

On a remote it stays until the connection closes, and can launch again for the same run: the run's
snapshot lives behind that connection, and a second one may cost a second allocation.
"""

from __future__ import annotations

import marshal
import os
import resource

from . import Refusal, child, frames, inheritance, process_tag, stopping
from .confinement import LaunchConfinement
from .machine import ThisMachine
from .relay import Relay
from .scratch import Scratch
from .server_link import ServerLink
from .tree import ProcessTree, become_subreaper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from .snapshot_link import SnapshotLink

_REPORT_SECONDS = 10.0
"""An unchanged list of members is sent again this often, as an old one is only partly trusted."""


def main(
    portable: bool = False,
    server: ServerLink | None = None,
    machine_from: Callable[..., ThisMachine] = ThisMachine,
    snapshots: SnapshotLink | None = None,
    scratch_path: str = "",
) -> NoReturn:
    """`scratch_path` is for a remote. A local keeper gets a new one with each launch."""
    Keeper(scratch_path, portable, server or ServerLink(), machine_from, snapshots).run()
    os._exit(0)


class Keeper:
    def __init__(
        self,
        scratch_path: str,
        portable: bool,
        server: ServerLink,
        machine_from: Callable[..., ThisMachine],
        snapshots: SnapshotLink | None,
    ) -> None:
        self._scratch_path = scratch_path
        self._is_subreaper = not portable and become_subreaper()
        self._server = server
        self._relay = Relay(server, snapshots)
        self._is_remote = snapshots is not None
        self._machine_from = machine_from
        self._reported: dict[int, str] = {}
        self._reported_at = 0.0
        self._confinement = LaunchConfinement()
        self._inheritance: list[object] = []

    def run(self) -> None:
        while self._serve() and not (self._server.is_lost or self._relay.signals.stop_signal):
            self._relay.detach()
            self._reported = {}
        while self._server.unsent:
            self._relay.poll()

    def _serve(self) -> bool:
        """Answer queries until a launch, and run that. Return whether another may follow."""
        while not self._relay.should_stop():
            if not self._relay.requests:
                self._relay.poll()
                continue
            kind, payload = self._relay.requests.pop(0)
            rules, request = marshal.loads(payload)
            machine = self._machine_from(**rules)
            try:
                if kind == frames.LAUNCH:
                    return self._run_one(machine, request)
                method, arguments = request
                self._server.send_value(frames.REPLY, (getattr(machine, method)(*arguments), None))
            except Refusal as refusal:
                reply = None, (str(refusal), refusal.hint, refusal.missing)
                self._server.send_value(frames.REPLY, reply)
                if kind == frames.LAUNCH:
                    return self._is_remote
        if self._relay.stop_request:  # The launch was called off before it began.
            self._relay.requests.clear()
            self._server.send_value(frames.EXIT, {})
        return self._is_remote

    def _run_one(self, machine: ThisMachine, launch: dict[str, Any]) -> bool:
        scratch = Scratch(self._scratch_path or launch["scratch_path"])
        # If this raises, the server cleans up as it does after a keeper that was killed.
        try:
            tree = self._launch(machine, launch, scratch)
            report = self._supervise(tree, launch)
        finally:
            self._confinement.release()
            scratch.remove()
        is_reusable = self._is_reusable(tree)
        if is_reusable:
            self._server.send(frames.REUSABLE)
        self._server.send_value(frames.EXIT, report)
        return is_reusable or self._is_remote

    def _is_reusable(self, tree: ProcessTree) -> bool:
        """Only a subreaper can be sure that no process is left: it then has no child."""
        if self._is_remote or not (self._is_subreaper and tree.is_empty()):
            return False
        self._relay.poll(0)  # The run's last act may have been a signal to this process.
        return not self._relay.signals.stop_signal and inheritance.current() == self._inheritance

    def _launch(
        self, machine: ThisMachine, launch: dict[str, Any], scratch: Scratch
    ) -> ProcessTree:
        argv, env, cwd = machine.prepare(launch, scratch)
        if limit := launch.get("descriptor_limit"):
            resource.setrlimit(resource.RLIMIT_NOFILE, limit)
        if self._is_subreaper:
            process_tag.apply(launch["tag"])
            self._inheritance = inheritance.current()
        self._confinement.set_up(machine, launch, env, cwd, scratch)
        if sandbox := self._confinement.sandbox:
            self._relay.on_pass = sandbox.grant_pass
        pid, stdin, stdout, stderr = child.spawn(argv, env, cwd)
        os.chdir("/")
        self._relay.attach(stdin, stdout, stderr, sandbox.notes if sandbox else None)
        self._server.send_value(frames.REPLY, (pid, None))
        tree = ProcessTree(
            launch["invocation_id"], pid, os.getpid(), is_subreaper=self._is_subreaper
        )
        tree.cli_pipes = [f"pipe:[{os.fstat(fd).st_ino}]" for fd in (stdin, stdout, stderr)]
        return tree

    def _supervise(self, tree: ProcessTree, launch: dict[str, Any]) -> dict[str, object]:
        """Relay until the CLI exits or must stop. End its processes, and return the report."""
        relay = self._relay
        tracker = None
        if not tree.is_subreaper:
            from .tracker import Tracker

            tracker = Tracker(tree)

        def pause(seconds: float | None) -> None:
            if tracker:
                relay.poll(seconds, tracker.readers)
                tracker.look_if_due()
                self._tell_server_of(tree)
            else:
                relay.poll(seconds)

        while tree.cli_is_running() and not relay.should_stop():
            pause(tracker.seconds_to_look() if tracker else None)

        self._confinement.end_commands()
        stop_signal = relay.signals.stop_signal
        timed_out = relay.is_past_deadline
        gently = relay.stop_request == frames.STOP_GENTLY and not timed_out
        if gently:
            if tracker:
                tracker.look()
            relay.end_input()
        grace_seconds = stopping.EOF_SECONDS if gently and launch["exits_on_eof"] else 0.0
        report = stopping.stop(tree, pause, grace_seconds=grace_seconds, finished=gently)
        if tracker:
            tracker.close()
        relay.drain()
        if timed_out:
            report["timed_out"] = True
        if stop_signal:
            report["lost"] = f"The run's keeper process was ended by {stop_signal}."
        return report

    def _tell_server_of(self, tree: ProcessTree) -> None:
        """The server uses the list if this keeper is killed. Only the portable path needs it."""
        is_due = tree.looked_at - self._reported_at > _REPORT_SECONDS
        if (is_due or tree.known != self._reported) and not self._server.unsent:
            self._reported, self._reported_at = tree.known, tree.looked_at
            self._server.send_value(frames.TRACKED, (tree.known, tree.looked_at))
