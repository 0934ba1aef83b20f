"""Whatever a CLI makes of a failure, the result names its reason in the one vocabulary."""

import json

import pytest

from agentnave.adapters.providers.registry import SUGGESTED_OPTIONS
from tests.live.lab import Lab, answer_of, unique, verdict
from tests.rig.clis import PINS, pin_of
from tests.rig.configs import DUMMY_KEY


def test_an_unknown_model_is_not_replaced_by_another(lab):
    result = lab.run("SAY:hello", provider_options={"model": lab.traits.unknown_model})

    assert verdict(result) == ("failed", "model_not_found"), result


def test_an_unknown_session_is_not_replaced_by_a_new_one(lab):
    result = lab.run("SAY:hello", session_id=lab.traits.unknown_session)

    assert verdict(result) == ("failed", "session_not_found"), result


def test_a_retry_shows_while_it_lasts_and_does_not_spoil_the_answer(lab):
    if lab.traits.retried_status is None:
        pytest.skip("this CLI never retries against a custom endpoint")
    with Lab(lab.provider, retries=2) as patient:
        gate = unique("gate")
        steps = f"FLAKY:{lab.traits.retried_status}:1", f"GATE:{gate}", "SAY:at last"
        run = patient.server.start(**patient.task(*steps))
        if lab.traits.reports_retries:
            retrying = patient.server.snapshot(run, lambda seen: "retrying" in seen)["retrying"]
            assert retrying == {"reason": "provider_unavailable", "attempt": 1}
        patient.model.open(gate)

        assert answer_of(patient.server.result(run)) == "at last"
        assert len(patient.model.requests) == 2


@pytest.mark.every_cli
def test_a_signed_out_cli_blocks_and_says_how_to_sign_in(provider):
    with Lab(provider, signed_in=False) as lab:
        result = lab.run("SAY:hello")
        [listed] = lab.server.call("list_providers", provider=provider)["providers"]

    assert verdict(result) == ("blocked", "not_signed_in"), result
    assert (lab.traits.sign_in_hint or lab.profile.sign_in) in result["error"]["hint"]
    assert listed.get("signed_in") is (False if lab.traits.probe_sees_sign_in else None)


def test_probes_find_the_version_and_the_models_without_a_model_turn(lab):
    [listed] = lab.server.call("list_providers", provider=lab.provider)["providers"]

    assert listed["version"] == (pin_of(lab.provider).version or listed["version"])
    assert listed["tested_version"] == PINS[lab.provider].version
    assert listed.get("signed_in") is (True if lab.traits.probe_sees_sign_in else None)
    assert bool(listed.get("models")) == lab.traits.lists_models
    if lab.traits.knows_suggested_model and (suggested := SUGGESTED_OPTIONS.get(lab.provider)):
        [model] = [model for model in listed["models"] if model["id"] == suggested["model"]]
        assert "efforts" not in model or suggested["effort"] in model["efforts"]
    assert DUMMY_KEY not in json.dumps(listed)
    assert lab.model.requests == []
    assert lab.config() == lab.first_config
