"""A host that was not told to wait for AgentNave has its tools in the first turn all the same."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.live.test_hosts import execute, user_with
from tests.support.import_gate import SLOW, Gate
from tests.support.server import PATIENCE
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("pinned_clis")

APPROVED_TURN = {
    "claude": "claude -p --allowedTools=mcp__agentnave",
    "codex": "codex exec -c mcp_servers.agentnave.default_tools_approval_mode='\"approve\"'",
}


def turn(host, held, prompt):
    """The model's requests. The server cannot import `held` until the first of them has come."""
    with user_with(host) as (model, box), ThreadPoolExecutor(1) as pool:
        gate = Gate(box.root)
        execute(box, [host, "mcp", "add", "agentnave", "--", *gate.command(held)])
        ended = pool.submit(execute, box, ["sh", "-c", APPROVED_TURN[host]], stdin=prompt)
        try:
            eventually(lambda: model.requests or ended.done(), PATIENCE)
        finally:
            gate.open()
        ended.result()
    return model.requests


def has_the_tools(request):
    # Claude Code names them in its prompt, and describes them on demand.
    told = json.dumps([request.tools, request.prompts])
    return "agentnave__list_agents" in told or "agentnave.list_agents" in told


@pytest.mark.parametrize("host", APPROVED_TURN)
def test_the_first_request_has_the_tools_before_the_sdk_has_loaded_and_a_call_works(host):
    # A host waits a second or two, in which a very busy machine may not even start Python.
    for _ in range(3):
        first, *later = turn(host, SLOW, "MCP:list_agents:{}")
        if has_the_tools(first):
            break

    assert has_the_tools(first)
    assert '"agents":[]' in later[-1].tool_outputs[-1]


@pytest.mark.parametrize("host", APPROVED_TURN)
def test_it_would_not_have_them_from_a_server_that_loads_before_it_answers(host):
    assert not has_the_tools(turn(host, ["agentnave"], "SAY:hello")[0])
