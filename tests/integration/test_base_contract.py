"""A client written for the published three-tool contract works with this server."""

import json
import subprocess
import uuid

import pytest
from mcp import Client, StdioServerParameters

from agentnave.adapters.providers.registry import build_driver
from agentnave.version import VERSION
from tests.support.server import COMMAND
from tests.support.standin import standin_env

BASE_PROVIDERS = ["antigravity", "claude", "codebuddy", "codex", "grok"]
RESULT_KEYS = {
    "status",
    "provider",
    "output",
    "session_id",
    "provider_usage",
    "duration_ms",
    "error",
}


@pytest.fixture(scope="module")
def tools(server):
    return {tool["name"]: tool for tool in server.request("tools/list")["tools"]}


def test_the_server_names_itself(server):
    assert server.greeting["serverInfo"] == {"name": "AgentNave", "version": VERSION}


def test_the_three_tools_come_first_with_their_annotations(tools):
    keys = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
    hints = [(name, *map(tool["annotations"].get, keys)) for name, tool in tools.items()]
    assert hints[:3] == [
        ("start_agent", False, True, False, True),
        ("wait_agent", True, False, True, False),
        ("cancel_agent", False, True, True, False),
    ]


def test_the_arguments_keep_their_defaults_and_bounds(tools):
    start, wait = tools["start_agent"]["inputSchema"], tools["wait_agent"]["inputSchema"]
    assert start["required"] == ["provider", "prompt", "cwd"]
    assert set(BASE_PROVIDERS) <= set(start["properties"]["provider"]["enum"])
    assert start["properties"]["timeout_seconds"] == {
        "type": "number",
        "default": 1800,
        "exclusiveMinimum": 0,
        "maximum": 86400,
    }
    assert wait["properties"]["wait_timeout_seconds"]["default"] == 30


@pytest.mark.parametrize(
    ("provider", "keys"),
    [
        ("antigravity", "agent mode sandbox project print_timeout disable_slash_commands"),
        ("claude", "agent permission_mode fallback_model max_budget_usd"),
        ("codebuddy", "agent permission_mode fallback_model"),
        ("codex", "skip_git_repo_check"),
        ("grok", "agent permission_mode max_turns sandbox"),
    ],
)
def test_every_base_option_is_taken(provider, keys):
    assert set(build_driver(provider).profile.options) == {"model", "effort", *keys.split()}


@pytest.mark.anyio
@pytest.mark.parametrize("mode", [{"mode": "legacy"}, {}], ids=["initialize", "2026-07-28"])
async def test_the_sdks_client_starts_waits_resumes_and_cancels(tmp_path, mode):
    """That client also checks each reply against the tool's output schema."""
    command = StdioServerParameters(command=COMMAND[0], args=COMMAND[1:], env=standin_env(tmp_path))
    task = {"provider": "claude", "cwd": str(tmp_path), "provider_options": None}
    async with Client(command, **mode) as client:

        async def call(tool, **arguments):
            reply = await client.call_tool(tool, arguments)
            assert json.loads(reply.content[0].text) == reply.structured_content
            return reply.structured_content

        started = await call("start_agent", **task, prompt="answer('é')", session_id=None)
        run = started["invocation_id"]
        assert (started, uuid.UUID(run).version) == ({"invocation_id": run, "state": "running"}, 4)
        waited = await call("wait_agent", invocation_id=run)
        result = waited["result"]
        assert waited == {"invocation_id": run, "state": "finished", "result": result}
        assert result.keys() >= RESULT_KEYS
        assert (result["status"], result["output"], result["error"]) == ("succeeded", "é", None)
        assert await call("cancel_agent", invocation_id=run) == waited

        session = result["session_id"]
        run = (await call("start_agent", **task, prompt="hang()", session_id=session))[
            "invocation_id"
        ]
        waited = await call("wait_agent", invocation_id=run, wait_timeout_seconds=0.01)
        assert waited.keys() == {"invocation_id", "state", "snapshot"}
        assert waited["snapshot"].keys() >= {"phase", "elapsed_ms", "last_event_age_ms"}
        result = (await call("cancel_agent", invocation_id=run))["result"]
        assert (result["status"], result["session_id"]) == ("cancelled", session)
        assert result["error"].keys() >= {"code", "message", "details"}

        assert len((await call("list_agents"))["agents"]) == 2
        assert len((await call("wait_agents", invocation_ids=[run]))["finished"]) == 1
        assert (await call("read_agent", invocation_id=run))["next_cursor"] is None
        assert (await call("list_providers", provider="claude"))["providers"][0]["installed"]
        assert (await call("send_agent", invocation_id=run, message="pass"))[
            "delivery"
        ] == "resumed"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"cwd": "relative"}, ["absolute"]),
        ({"cwd": "~"}, ["absolute"]),
        ({"cwd": "/no/such/place"}, ["/no/such/place"]),
        ({"cwd": "/a\0b"}, ["cwd"]),
        ({"prompt": " "}, ["blank"]),
        ({"prompt": ""}, ["prompt"]),
        ({"session_id": "-x"}, ["session_id"]),
        ({"timeout_seconds": 0}, ["timeout_seconds"]),
        ({"timeout_seconds": None}, ["timeout_seconds"]),
        ({"timeout": 5}, ["no argument timeout", "timeout_seconds"]),
        ({"remote": "far"}, ["no argument remote"]),
        ({"provider": "other"}, BASE_PROVIDERS),
        ({"provider_options": {"modle": "x"}}, ["modle", "model"]),
        ({"provider_options": {"model": ["x"]}}, ["model must be"]),
        ({"provider_options": {"max_budget_usd": "lots"}}, ["positive number"]),
        ({"provider": "codex"}, ["skip_git_repo_check"]),
        ({"provider": "grok", "provider_options": {"agent": "a", "max_turns": 2}}, ["max_turns"]),
    ],
    ids=str,
)
def test_bad_input_says_how_to_retry_and_starts_nothing(server, change, words):
    before = server.call("list_agents")
    text = server.error("start_agent", **server.task() | change)
    assert [w for w in ["Invalid invocation request", "retry", *words] if w not in text] == []
    assert len(server.call("list_agents")["agents"]) == len(before["agents"])


@pytest.mark.parametrize("tool", ["wait_agent", "cancel_agent", "read_agent"])
def test_an_unknown_id_is_a_tool_error(server, tool):
    text = server.error(tool, invocation_id="nope")
    assert all(
        words in text for words in ("Unknown invocation_id", "start_agent", "MCP server session")
    )


def test_a_missing_executable_is_a_result(server):
    error = server.finish(provider="codebuddy")["error"]
    assert (error["code"], error["reason"]) == ("launch_error", "not_installed")


def test_options_may_arrive_as_a_string_of_json(server):
    result = server.finish("answer(' '.join(sys.argv))", provider_options='{"model": "small"}')
    assert "--model=small" in result["output"]


def test_exclusions_are_listed_and_enforced_and_guidance_can_be_replaced(serve):
    server = serve(EXCLUDED_PROVIDERS=" Codex,grok,", GUIDANCE_CLAUDE="model tiny")
    instructions = server.greeting["instructions"]
    provider = server.request("tools/list")["tools"][0]["inputSchema"]["properties"]["provider"]
    refusal = server.error("start_agent", **server.task(provider="codex", cwd="relative"))
    for text in (instructions, provider["description"], refusal):
        assert "Excluded providers: codex, grok." in text
    assert "excluded by this host" in refusal
    assert "codex" in provider["enum"]
    assert "- claude: model tiny" in instructions
    assert "- codex" not in instructions
    assert "--model" not in server.finish("answer(' '.join(sys.argv))")["output"]


def test_an_unknown_exclusion_stops_start_up(tmp_path):
    env = standin_env(tmp_path, EXCLUDED_PROVIDERS="zed,cloud")
    ended = subprocess.run(COMMAND, env=env, capture_output=True, text=True, input="")
    assert (ended.returncode, ended.stdout) == (2, "")
    assert ended.stderr == "Unknown AGENTNAVE_EXCLUDED_PROVIDERS: cloud, zed\n"
