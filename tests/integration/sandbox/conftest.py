import pytest

from tests.support import launching
from tests.support.sandboxed import link_programs


@pytest.fixture
async def site(tmp_path):
    async with launching.Site(tmp_path, launching.local) as site:
        link_programs(site.bin)
        yield site
