"""What each real CLI made of each misbehaviour of the model, as recorded."""

import pytest

from tests.live.traits import traits_of
from tests.rig.clis import PROVIDERS
from tests.support.matrix import MATRIX
from tests.support.transcripts import load, replay


def outcomes_of(provider):
    results = (replay(provider, load(provider, case.fixture)).result() for case in MATRIX)
    return {case: case.outcome_of(result) for case, result in zip(MATRIX, results, strict=True)}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_outcome_is_right_unless_the_cli_is_known_to_give_no_sign(provider):
    outcomes = outcomes_of(provider).items()
    others = {case.name: outcome for case, outcome in outcomes if outcome not in case.right}

    assert others == traits_of(provider).own_endings
