from contextlib import ExitStack

import pytest

from agentnave.adapters.posix.keeper.snapshot import state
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


@pytest.fixture(params=["just written", "written long ago", "large"])
def any_way(request, monkeypatch):
    """Takes a small repository down each way by which a snapshot knows the earlier content."""
    if request.param != "just written":
        monkeypatch.setattr(state, "_FRESH_NS", -(10**9))
        monkeypatch.setattr(state, "_SPARE_FILES", 0)
    if request.param == "large":
        monkeypatch.setattr(state, "_LARGE_INDEX", 1)
    return request.param
