import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentnave.adapters.providers.common.error_text import LONG_WAIT_SECONDS, failure_from
from agentnave.domain.failure import Reason
from tests.contract.error_texts import ROWS


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.text[:40])
def test_a_text_gets_its_reason_with_its_status_and_without(row):
    for status in {row.status, None}:
        failure = failure_from(row.text, status=status)

        assert (failure.reason, failure.resets_at) == (row.reason, row.resets_at)
        assert failure.retry_after_seconds == pytest.approx(row.delay)
        assert row.hint in failure.hint if row.hint else failure.hint is None
        assert failure.message == row.text


@pytest.mark.parametrize(
    ("known", "seconds", "reason"),
    [
        ({"status": 429}, LONG_WAIT_SECONDS, "rate_limited"),
        ({"status": 429}, LONG_WAIT_SECONDS + 1, "quota_exhausted"),
        ({"reason": Reason.RATE_LIMITED}, 1_382_400, "quota_exhausted"),
        ({"status": 503}, 1_382_400, "provider_unavailable"),
    ],
)
def test_a_known_retry_time_wins_and_a_long_rate_limit_is_a_spent_quota(known, seconds, reason):
    failure = failure_from("Try again in 5s.", retry_after=seconds, **known)

    assert (failure.reason, failure.retry_after_seconds) == (reason, seconds)


@given(st.sampled_from(ROWS), st.integers(0, 200), st.text("0123456789.:+- \nsm", max_size=4))
def test_a_damaged_text_never_raises(row, place, noise):
    text = row.text[:place] + noise + row.text[place + 1 :]

    assert (failure_from(text).retry_after_seconds or 0) >= 0
