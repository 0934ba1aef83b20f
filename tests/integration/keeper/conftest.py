import pytest

from tests.support import launching


@pytest.fixture(params=["subreaper", "portable"])
async def site(request, tmp_path):
    """This machine, on each of its clean-up paths."""
    build = launching.portable if request.param == "portable" else launching.local
    async with launching.Site(tmp_path, build) as site:
        site.is_portable = request.param == "portable"
        yield site


@pytest.fixture
async def plain_site(tmp_path):
    async with launching.Site(tmp_path, launching.local) as site:
        yield site
