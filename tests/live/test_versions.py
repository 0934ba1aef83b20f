"""A run learns its CLI's version from the CLI's own output, and the rig tests the oldest."""

import anyio
import pytest

from agentnave.domain.events import VersionStated
from tests.rig.clis import OLDEST, pin_of
from tests.rig.recorder import Studio


@pytest.mark.oldest
def test_a_run_hears_the_version_before_the_model_acts(lab):
    if lab.profile.oldest_version is None:
        pytest.skip("a run of this CLI never states its version")

    async def events_of_a_run():
        async with Studio(lab) as studio:
            take = await studio.begin("HANG")
            await take.until(lambda: take.has_reported("VersionStated"))
            return take.events

    stated = [event for event in anyio.run(events_of_a_run) if isinstance(event, VersionStated)]

    # A package that only bundles its CLI does not tell which version another release of it has.
    assert (pin_of(lab.provider).version or ".") in stated[0].version


@pytest.mark.every_cli
def test_the_rig_has_the_oldest_version_that_the_driver_accepts(lab):
    assert OLDEST.get(lab.provider) == lab.profile.oldest_version
