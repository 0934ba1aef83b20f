"""The stop reasons of the protocol. A driver adds those that its own agent has."""

from agentnave.adapters.providers.common.endings import TOKEN_LIMIT, Endings
from agentnave.domain.events import Warned
from agentnave.domain.failure import Failure, Reason

STOP_REASONS: Endings = {
    "end_turn": None,
    "max_tokens": TOKEN_LIMIT,
    "max_turn_requests": Failure(Reason.LIMIT_REACHED, "The turn reached its limit of requests."),
    "refusal": Failure(Reason.REFUSED, "The model refused to go on, or a filter stopped it."),
    # After our own interrupt, no stop reason counts as a failure.
    "cancelled": Failure(
        Reason.UNKNOWN,
        "The agent cancelled its own turn.",
        hint="See what it did with read_agent; send_agent continues the session.",
    ),
}

# Only a suspicion: some gateways never count tokens.
MAY_BE_CUT_OFF = Warned(
    "The model's reply came with no token counts, so it may have broken off. "
    "Check that output is complete."
)
