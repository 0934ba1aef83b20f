"""The ways in which a model's reply can end badly, worded once for every provider."""

from collections.abc import Mapping

from agentnave.domain.failure import Failure, Reason

TOKEN_LIMIT = Failure(
    Reason.LIMIT_REACHED,
    "The model reached its output limit, so the answer is cut off.",
    hint="Ask for the rest with send_agent, or for a shorter answer.",
)
CONTENT_FILTER = Failure(Reason.REFUSED, "A content filter stopped the model's reply.")
STREAM_DROPPED = Failure(
    Reason.PROVIDER_UNAVAILABLE,
    "The model's reply broke off before its end.",
    hint="Any output is only a fragment. Ask again with send_agent.",
)

Endings = Mapping[str, Failure | None]
"""Every label that a CLI gives to the end of a turn, with None for those that mean success."""


def failure_of_ending(label: str, endings: Endings, field: str) -> Failure | None:
    """Looks a label up. One that is not in the table is a failure, never a success.

    `field` is the CLI's name for the label, such as "stop reason".
    """
    if label in endings:
        return endings[label]
    return Failure(
        Reason.UNKNOWN,
        f"The turn ended in a way that AgentNave does not know ({field}: {label[:80] or 'none'}).",
        hint="Check whether output is complete; send_agent continues the session.",
    )
