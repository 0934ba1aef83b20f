"""A keeper's life: answer queries, launch one CLI, relay, end everything, report, leave."""

from __future__ import annotations

import marshal
import os
import resource
import time

from . import Refusal, child, frames, process_tag, stopping
from .lifeline import Lifeline
from .machine import ThisMachine
from .relay import Relay
from .scratch import Scratch
from .tree import Tree, become_subreaper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

_TRACKING_SECONDS = 0.25
_TRACKING_SHARE = 0.02
"""The most of its time that the portable path spends looking at the process table."""


def main(
    scratch_path: str,
    portable: bool = False,
    lifeline: Lifeline | None = None,
    machine_from: Callable[..., ThisMachine] = ThisMachine,
) -> NoReturn:
    Keeper(Scratch(scratch_path), portable, lifeline or Lifeline(), machine_from).run()
    os._exit(0)


class Keeper:
    def __init__(
        self,
        scratch: Scratch,
        portable: bool,
        lifeline: Lifeline,
        machine_from: Callable[..., ThisMachine],
    ) -> None:
        self._scratch = scratch
        self._adopting = not portable and become_subreaper()
        self._lifeline = lifeline
        self._relay = Relay(lifeline)
        self._machine_from = machine_from
        self._reported: dict[int, str] = {}

    def run(self) -> None:
        # If this raises, the server sweeps as it does for a keeper that was killed.
        try:
            last_words = self._serve()
        finally:
            self._scratch.remove()
        if last_words:
            self._lifeline.send_value(*last_words)
        while self._lifeline.backlog:
            self._relay.turn()

    def _serve(self) -> tuple[bytes, object] | None:
        while not self._relay.should_stop():
            if not self._relay.requests:
                self._relay.turn()
                continue
            kind, payload = self._relay.requests.pop(0)
            rules, request = marshal.loads(payload)
            machine = self._machine_from(**rules)
            try:
                if kind == frames.LAUNCH:
                    return frames.EXIT, self._keep(self._launch(machine, request), request)
                method, arguments = request
                self._lifeline.send_value(
                    frames.REPLY, (getattr(machine, method)(*arguments), None)
                )
            except Refusal as refusal:
                reply = None, (str(refusal), refusal.hint, refusal.missing)
                if kind == frames.LAUNCH:
                    return frames.REPLY, reply
                self._lifeline.send_value(frames.REPLY, reply)
        return None

    def _launch(self, machine: ThisMachine, order: dict[str, Any]) -> Tree:
        argv, env, cwd = machine.prepare(order, self._scratch)
        if order["descriptor_limit"]:
            resource.setrlimit(resource.RLIMIT_NOFILE, order["descriptor_limit"])
        if self._adopting:
            process_tag.apply(order["tag"])
        pid, stdin, stdout, stderr = child.spawn(argv, env, cwd)
        os.chdir("/")
        self._relay.attach(stdin, stdout, stderr)
        self._lifeline.send_value(frames.REPLY, (pid, None))
        tree = Tree(order["invocation_id"], pid, os.getpid(), adopting=self._adopting)
        tree.cli_pipes = [f"pipe:[{os.fstat(fd).st_ino}]" for fd in (stdin, stdout, stderr)]
        return tree

    def _keep(self, tree: Tree, order: dict[str, Any]) -> dict[str, object]:
        relay = self._relay
        look_at = time.monotonic() + _TRACKING_SECONDS
        while tree.cli_is_running() and not relay.should_stop():
            if tree.adopting:
                relay.turn()
            elif (remaining := look_at - time.monotonic()) > 0:
                relay.turn(remaining)
            else:
                look_at = self._track(tree)

        ending = relay.signals.ending
        gently = relay.stop_order == frames.STOP_GENTLY
        if gently:
            if not tree.adopting:
                self._track(tree)
            relay.end_input()
        patience = stopping.EOF_SECONDS if gently and order["exits_on_eof"] else 0.0
        report = stopping.stop(tree, relay.turn, patience=patience, finished=gently)
        relay.drain()
        if ending:
            report["lost"] = f"The run's keeper process was ended by {ending}."
        return report

    def _track(self, tree: Tree) -> float:
        """Note the members, here and at the server, and say when to look again."""
        began = time.monotonic()
        try:
            tree.members(by_marker=False)
        except OSError:  # No process to spare for `ps`: no reason to end the run.
            return began + 1.0
        if tree.known != self._reported and not self._lifeline.backlog:
            self._reported = tree.known
            self._lifeline.send_value(frames.TRACKED, tree.known)
        now = time.monotonic()
        return now + max(_TRACKING_SECONDS, (now - began) / _TRACKING_SHARE)
