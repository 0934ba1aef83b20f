from contextlib import ExitStack

import pytest

from tests.support.standin_server import StandinServer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One with the default settings, shared by a module, since starting one takes a second."""
    with StandinServer(tmp_path_factory.mktemp("server")) as started:
        yield started


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as servers:
        yield lambda *flags, **more: servers.enter_context(StandinServer(tmp_path, *flags, **more))
