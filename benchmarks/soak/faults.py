"""What can happen to a run, and the result that each must give.

A script is Python for `tests/support/standin_cli.py`. TOKEN stands for a word that no other run
has, and PIDS for the file that its stray's process id goes to.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

Verdict = tuple[str, str | None]
"""The status, and the error's reason or else its code."""

SUCCEEDED: Verdict = ("succeeded", None)
CANCELLED: Verdict = ("cancelled", "cancelled")
_CRASHED: Verdict = ("failed", "crashed")


class Manager(Enum):
    WAITS = auto()
    FOLLOWS_UP = auto()
    CANCELS_ONCE_IT_RUNS = auto()
    CANCELS_AT_ANY_TIME = auto()
    DROPS_A_WAIT = auto()


@dataclass(frozen=True)
class Fault:
    script: str
    verdicts: tuple[Verdict, ...] = (SUCCEEDED,)
    manager: Manager = Manager.WAITS
    arguments: Mapping[str, Any] = field(default_factory=dict[str, Any])
    output: str = "TOKEN"
    """Of a run that succeeds."""
    weight: int = 1
    in_sandbox: "Fault | None" = None
    """Takes its place in the sandbox, where every run has called tools before its script."""


ANSWER = "answer('TOKEN')"
_STRAY = "stray(PIDS)"
# If the keeper has gone, the parent is a stranger, which does not lead this session.
_KILL_KEEPER = "(keeper := os.getppid()) == os.getsid(0) > 1 and os.kill(keeper, 9)"
_IGNORE_TERM = "signal.signal(signal.SIGTERM, signal.SIG_IGN)"
_SCHEMA = {"output_schema": {"type": "string", "pattern": "^run"}}

FAULTS = {
    "none": Fault(f"say('working'); tool('ls'); {ANSWER}", weight=6),
    "follow-up": Fault(ANSWER, manager=Manager.FOLLOWS_UP),
    "dropped wait": Fault(f"time.sleep(0.2); {ANSWER}", manager=Manager.DROPS_A_WAIT),
    "long answer": Fault("answer('TOKEN' * 1500)", output="TOKEN" * 1500),
    "garbage": Fault(f"raw(bytes(range(256)) * 99 + b'\\n'); {ANSWER}"),
    "event flood": Fault(f"raw(text_line('x' * 900) * 2000); {ANSWER}"),
    "stderr flood": Fault(f"sys.stderr.write('x' * 2_000_000); {ANSWER}"),
    "stray after the answer": Fault(f"{_STRAY}; {ANSWER}"),
    "stays after the answer": Fault(f"{_IGNORE_TERM}; {ANSWER}; hang()"),
    "schema": Fault("""answer('"TOKEN"')""", arguments=_SCHEMA, output='"TOKEN"'),
    "schema mismatch": Fault("answer('7')", (("failed", "schema_mismatch"),), arguments=_SCHEMA),
    "signed out": Fault(
        "answer('No.', is_error=True, api_error_status=401)", (("blocked", "not_signed_in"),)
    ),
    "rate limit": Fault(
        "answer('No.', is_error=True, api_error_status=429)", (("failed", "rate_limited"),)
    ),
    "silent exit": Fault(
        "sys.exit(0)", (("failed", "empty_answer"),), in_sandbox=Fault("sys.exit(0)", (_CRASHED,))
    ),
    "exit in mid-line": Fault("raw(text_line('cut')[:30]); sys.exit(3)", (_CRASHED,)),
    "killed, with a stray": Fault(f"{_STRAY}; os.kill(os.getpid(), 9)", (_CRASHED,)),
    "keeper killed": Fault(f"{_KILL_KEEPER}; hang()", (("failed", "supervision_lost"),)),
    "time-out": Fault(
        f"{_STRAY}; hang()", (("timed_out", "timed_out"),), arguments={"timeout_seconds": 3}
    ),
    "cancel": Fault(f"{_STRAY}; hang()", (CANCELLED,), Manager.CANCELS_ONCE_IT_RUNS),
    "cancel, SIGTERM ignored": Fault(
        f"{_IGNORE_TERM}; {_STRAY}; hang()", (CANCELLED,), Manager.CANCELS_ONCE_IT_RUNS
    ),
    "cancel in a race": Fault(
        ANSWER, (SUCCEEDED, CANCELLED), Manager.CANCELS_AT_ANY_TIME, weight=2
    ),
}
