"""A test that takes `lab` or `provider` runs once for each pinned CLI."""

import os
from contextlib import ExitStack

import pytest

from tests.live.slow_clis import is_extended
from tests.rig import PROVIDERS, executable
from tests.rig.clis import chosen_version

pytest.register_assert_rewrite(
    "tests.live.access_table",
    "tests.live.evidence",
    "tests.live.lab",
    "tests.live.stream_json_traps",
    "tests.support.server",
)

from tests.live.lab import Lab  # noqa: E402 - its assertions must be registered first
from tests.live.traits import traits_of  # noqa: E402


@pytest.hookimpl(tryfirst=True)  # `-m` selects in the same hook
def pytest_collection_modifyitems(items):
    for item in items:
        if "pinned_clis" in item.fixturenames:
            # A test here launches a CLI several times, and a busy machine makes each launch slow.
            item.add_marker(pytest.mark.timeout(600))
            if is_extended(item):
                item.add_marker(pytest.mark.extended)


@pytest.fixture(scope="session")
def pinned_clis():
    try:
        executable(PROVIDERS[0])
    except RuntimeError as missing:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{missing} To set up: `python -m tests.rig install`.")


@pytest.fixture(params=PROVIDERS)
def provider(request, pinned_clis):
    if chosen_version() == "oldest":
        for name, reason in traits_of(request.param).skipped_on_oldest.items():
            if request.node.name.startswith(name):
                pytest.skip(reason)
    return request.param


@pytest.fixture(scope="session")
def shared_lab(pinned_clis):
    """Each provider's lab is built once in each pytest process, whose tests run one by one."""
    labs = {}
    with ExitStack() as stack:

        def get(provider):
            if provider not in labs:
                labs[provider] = stack.enter_context(Lab(provider))
            return labs[provider]

        yield get


@pytest.fixture
def lab(provider, shared_lab):
    """Signed in, with no permissions configured, and with no model request on record."""
    lab = shared_lab(provider)
    lab.model.requests.clear()
    yield lab
    if "server" in vars(lab):  # a failed test must not leave its run to the next one
        for run in lab.server.call("list_agents", state="running")["agents"]:
            lab.server.call("cancel_agent", invocation_id=run["invocation_id"])
