"""What each real CLI made of each misbehaviour of the model, as recorded."""

import pytest

from tests.live.traits import traits_of
from tests.rig.clis import PROVIDERS
from tests.support.verdict_tables import PAGE, outcomes_of, recorded_tables, tables_in


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_outcome_is_right_unless_the_cli_is_known_to_give_no_sign(provider):
    outcomes = outcomes_of(provider).items()
    others = {case.name: outcome for case, outcome in outcomes if outcome not in case.right}

    assert others == traits_of(provider).own_endings


def test_the_manual_shows_the_recorded_outcomes():
    """`python -m tests.support.verdict_tables` rewrites its tables."""
    assert tables_in(PAGE.read_text()) == recorded_tables()
