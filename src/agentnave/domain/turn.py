"""The state of a turn: one message to the model, and all that the CLI does until it has answered.

Every transition is in `MOVES`, and a trigger with no entry there changes nothing. Two more rules
follow from the state:

- A message can join only a turn that `takes_input`. Otherwise it waits for the next turn.
- An approval belongs to the turn that asked for it, and can be answered only while that turn
  `takes_input`. Its id is AgentNave's own and is never used twice, because each CLI process
  numbers its requests from the start.
"""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto

from agentnave.domain import limits
from agentnave.domain.events import ApprovalRequested


class TurnState(Enum):
    IDLE = auto()
    """Before the first turn, or between two."""
    OPENING = auto()
    """The message is sent, but the CLI has not named its session yet."""
    WORKING = auto()
    INTERRUPT_DUE = auto()
    """An interrupt waits for the session. Sent sooner, it would lose the prompt."""
    INTERRUPTING = auto()
    """The CLI was told to stop, so that it can take another message."""
    CANCELLING = auto()
    """The CLI was told to stop, and the run ends with this turn."""
    FAILING = auto()
    """The CLI has reported a failure, and has yet to end the turn."""
    ENDED = auto()
    INTERRUPTED = auto()
    CANCELLED = auto()


class TurnTrigger(Enum):
    BEGIN = auto()
    OPEN_SESSION = auto()
    INTERRUPT = auto()
    CANCEL = auto()
    FAIL = auto()
    END = auto()
    """The CLI ended the turn, exited, or took too long to do either."""
    RESET = auto()


class TurnAction(Enum):
    """What the application must do after a move."""

    SEND_INTERRUPT = auto()
    """Tell the CLI to stop, then as `AWAIT_END`."""
    AWAIT_END = auto()
    """Give the CLI a short time to end the turn, and then fire END."""
    STOP_LISTENING = auto()


_S, _T, _A = TurnState, TurnTrigger, TurnAction

MOVES: dict[tuple[TurnState, TurnTrigger], tuple[TurnState, TurnAction | None]] = {
    (_S.IDLE, _T.BEGIN): (_S.OPENING, None),
    (_S.OPENING, _T.OPEN_SESSION): (_S.WORKING, None),
    (_S.OPENING, _T.INTERRUPT): (_S.INTERRUPT_DUE, None),
    (_S.OPENING, _T.FAIL): (_S.FAILING, _A.AWAIT_END),
    (_S.OPENING, _T.END): (_S.ENDED, _A.STOP_LISTENING),
    (_S.INTERRUPT_DUE, _T.OPEN_SESSION): (_S.INTERRUPTING, _A.SEND_INTERRUPT),
    (_S.INTERRUPT_DUE, _T.FAIL): (_S.FAILING, _A.AWAIT_END),
    (_S.INTERRUPT_DUE, _T.END): (_S.ENDED, _A.STOP_LISTENING),
    (_S.WORKING, _T.INTERRUPT): (_S.INTERRUPTING, _A.SEND_INTERRUPT),
    (_S.WORKING, _T.CANCEL): (_S.CANCELLING, _A.SEND_INTERRUPT),
    (_S.WORKING, _T.FAIL): (_S.FAILING, _A.AWAIT_END),
    (_S.WORKING, _T.END): (_S.ENDED, _A.STOP_LISTENING),
    (_S.INTERRUPTING, _T.CANCEL): (_S.CANCELLING, None),
    (_S.INTERRUPTING, _T.END): (_S.INTERRUPTED, _A.STOP_LISTENING),
    (_S.FAILING, _T.CANCEL): (_S.CANCELLING, None),
    (_S.FAILING, _T.END): (_S.ENDED, _A.STOP_LISTENING),
    (_S.CANCELLING, _T.END): (_S.CANCELLED, _A.STOP_LISTENING),
    (_S.ENDED, _T.RESET): (_S.IDLE, None),
    (_S.INTERRUPTED, _T.RESET): (_S.IDLE, None),
}

_TAKING_INPUT = (_S.OPENING, _S.WORKING)


class Turn:
    """An invocation's current turn. Only `advance` changes its state."""

    def __init__(self, invocation_id: str) -> None:
        self._state = TurnState.IDLE
        self._action: TurnAction | None = None
        self._id_prefix = invocation_id[:8]
        self._approvals_asked = 0
        self._approvals: dict[str, ApprovalRequested] = {}
        """The CLI's requests that wait for an answer, oldest first, by our id."""
        self._surplus: list[str] = []

    @property
    def state(self) -> TurnState:
        return self._state

    @property
    def takes_input(self) -> bool:
        return self._state in _TAKING_INPUT

    @property
    def is_cancelled(self) -> bool:
        return self._state in (TurnState.CANCELLING, TurnState.CANCELLED)

    def advance(self, trigger: TurnTrigger) -> bool:
        """Makes the table's move. False if it has none for this state and trigger."""
        if (move := MOVES.get((self._state, trigger))) is None:
            return False
        self._state, action = move
        self._action = action or self._action
        if not self.takes_input:
            self._approvals.clear()
        return True

    def take_action(self) -> TurnAction | None:
        """The action of the latest move that had one. It makes earlier ones needless."""
        action, self._action = self._action, None
        return action

    @property
    def approvals(self) -> list[ApprovalRequested]:
        """The requests that wait for an answer, oldest first, with the CLI's own ids."""
        return list(self._approvals.values())

    @property
    def pending(self) -> Mapping[str, ApprovalRequested]:
        """The same, by our ids."""
        return self._approvals

    @property
    def next_approval(self) -> ApprovalRequested | None:
        """The oldest of them, with the id that the manager must answer."""
        for our_id, request in self._approvals.items():
            return replace(request, request_id=our_id)
        return None

    def add_approval(self, request: ApprovalRequested) -> None:
        if not self.takes_input:
            return
        self.withdraw_approval(request.request_id)
        if len(self._approvals) >= limits.PENDING_APPROVALS:
            self._surplus.append(request.request_id)
        else:
            self._approvals_asked += 1
            self._approvals[f"{self._id_prefix}-{self._approvals_asked}"] = request

    def take_surplus_approvals(self) -> list[str]:
        """The CLI's ids of the requests that came past the limit. They must be denied."""
        surplus, self._surplus = self._surplus, []
        return surplus

    def withdraw_approval(self, cli_id: str) -> None:
        pending = self._approvals.items()
        self._approvals = {key: asked for key, asked in pending if asked.request_id != cli_id}

    def take_approval(self, our_id: str) -> ApprovalRequested | None:
        """Removes the request with that id and returns it, so that it is answered only once."""
        return self._approvals.pop(our_id, None)
