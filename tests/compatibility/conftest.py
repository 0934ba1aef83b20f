import pytest

from tests.compatibility.recorded import RELEASES


@pytest.fixture(params=sorted(path.name for path in RELEASES.iterdir() if path.is_dir()))
def release(request):
    """The folder of one release's files."""
    return RELEASES / request.param
