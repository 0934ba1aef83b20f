"""The tools are a public promise: a change to them is deliberate, and the manual keeps up."""

import json
import os
import re
from pathlib import Path

import pytest

from agentnave import settings
from agentnave.adapters.hosts.notations import json_document
from agentnave.adapters.hosts.plugin import manifests
from agentnave.adapters.mcp.early import replies
from agentnave.adapters.mcp.instructions import ESSENTIALS, instructions
from agentnave.adapters.mcp.prompts import REVIEW_SKILL
from agentnave.adapters.providers.registry import BUILT_IN, build_driver
from agentnave.domain.access import LEVELS, Access
from agentnave.domain.failure import Reason
from agentnave.domain.policy import Policy
from agentnave.domain.result import ErrorCode
from tests.support.early import IF_STALE, generate
from tests.support.server import PATIENCE
from tests.support.standin_server import StandinServer

ROOT = Path(__file__).parents[2]
SNAPSHOTS = Path(__file__).with_name("snapshots")
GENERATED = {
    **{path: json_document(content) for path, content in manifests().items()},
    # A copy, since the wheel needs the text too, and a host's copy of the plugin may lose a link.
    "skills/review/SKILL.md": REVIEW_SKILL,
}


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def first_column(text):
    return set(re.findall(r"^\| `([^`]+)`", text, re.MULTILINE))


def by_name(server):
    return {tool["name"]: tool for tool in server.request("tools/list")["tools"]}


@pytest.fixture(scope="module")
def core(server):
    return by_name(server)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    folder = tmp_path_factory.mktemp("all")
    opted_in = {
        "TOOLSETS": "team,terminal,workspace",
        "STATE_DIR": folder / "state",
        "HOST_COMMAND": "true",
        "REMOTE_FAR": "carrier",
    }
    with StandinServer(folder, TMUX_SOCKET=folder / "tmux", **opted_in) as server:
        return by_name(server)


def test_the_data_of_the_early_replies_is_up_to_date(tmp_path):
    """It comes first, since a server does not start if that file is no JSON."""
    file = Path(replies.GENERATED)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.write_text(generate(tmp_path))

    assert file.read_text() == generate(tmp_path), IF_STALE


@pytest.mark.parametrize("path", GENERATED)
def test_a_generated_file_of_the_plugin_is_up_to_date(path):
    file = ROOT / path
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(GENERATED[path])

    assert file.read_text() == GENERATED[path], f"Run UPDATE_SNAPSHOTS=1 pytest {__file__}"


@pytest.mark.parametrize("name", ["core", "everything"])
def test_the_tools_match_their_snapshot(request, name):
    """After a deliberate change, run this once with UPDATE_SNAPSHOTS=1 and review the diff."""
    tools, path = request.getfixturevalue(name), SNAPSHOTS / f"{name}_tools.jsonl"
    if name == "everything":
        core = request.getfixturevalue("core")
        tools = {key: tool for key, tool in tools.items() if tool != core.get(key)}
    parts = [
        [key, field, value] for key, tool in tools.items() for field, value in sorted(tool.items())
    ]
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text("".join(f"{json.dumps(part)}\n" for part in parts))
    assert parts == [json.loads(line) for line in path.read_text().splitlines()]


def test_every_tool_is_titled_annotated_flat_and_closed(everything):
    for tool in everything.values():
        assert tool.keys() >= {"title", "annotations", "outputSchema"}
        assert tool["inputSchema"]["additionalProperties"] is False
        assert "$ref" not in json.dumps(tool["inputSchema"])


def test_the_default_tools_cost_a_host_at_most_9000_characters(core):
    paid_for = [[tool["name"], tool["description"], tool["inputSchema"]] for tool in core.values()]
    assert len(json.dumps(paid_for)) <= 9000


def test_the_first_250_characters_of_the_instructions_stand_alone(server):
    text = server.greeting["instructions"]
    assert text[:250].startswith(ESSENTIALS)
    assert all(word in ESSENTIALS for word in ("start_agent", "wait_agent", "access"))
    assert len(text) <= 4096


@pytest.mark.parametrize("ceiling", LEVELS)
def test_the_instructions_say_truly_whether_the_ceiling_limits_inherit(ceiling):
    policy = Policy(("claude",), max_access=ceiling)
    granted = policy.grant(Access.INHERIT, None, build_driver("claude").profile)
    text = instructions(policy, {})
    assert f'you can set here is "{ceiling}"' in text
    assert ('"inherit", is no limit' in text) == (granted is Access.INHERIT)
    assert ('"inherit", becomes that level' in text) == (granted is ceiling)


def test_the_tool_reference_has_exactly_the_core_tools_and_their_arguments(core):
    sections = dict(
        re.findall(r"^## `(\w+)`\n(.*?)(?=^## )", page("tools"), re.MULTILINE | re.DOTALL)
    )
    assert list(sections) == list(core)
    for name, tool in core.items():
        arguments = tool["inputSchema"]["properties"]
        views = arguments.get("view", {}).get("enum", [])
        assert first_column(sections[name]) - {"remote"} == {*arguments, *views}, name


def test_opt_in_tools_and_arguments_are_in_the_manual(core, everything):
    manual = "".join(map(page, ("tools", "journal", "team", "terminal", "workspace")))
    names = {
        n for name, tool in everything.items() for n in (name, *tool["inputSchema"]["properties"])
    }
    assert everything.keys() > core.keys()
    assert [name for name in sorted(names) if not re.search(rf"[`( ]{name}[`(),]", manual)] == []


def test_the_result_reference_has_every_key_code_and_reason(core):
    reply = core["wait_agent"]["outputSchema"]["properties"]
    keys = {*reply["result"]["properties"], *reply["snapshot"]["properties"]}
    assert first_column(page("results").partition("## Why")[0]) == keys
    assert [word for word in (*Reason, *ErrorCode) if f"`{word}`" not in page("results")] == []


def test_the_settings_reference_has_exactly_the_settings_and_their_defaults():
    documented = dict(
        re.findall(r"^\| `([A-Z_<>]+)` \| `?([^|`]+)`? \|", page("settings"), re.MULTILINE)
    )
    assert documented.keys() == {
        *settings.FIXED,
        *(f"{family}_<PROVIDER>" for family in settings.PER_PROVIDER),
        *(f"{family}_<NAME>" for family in settings.NAMED),
    }
    for name in settings.FIXED:
        default = getattr(settings.Settings(), name.lower())
        assert not isinstance(default, int | float | str) or documented[name] == str(default)


@pytest.mark.parametrize("provider", BUILT_IN)
def test_a_providers_page_has_its_options_and_its_row_has_its_versions(provider):
    profile, text = build_driver(provider).profile, page(f"providers/{provider}")
    assert [key for key in profile.options if f"`{key}`" not in text] == []
    versions = f"{profile.tested_version or '**not run**'} | {profile.oldest_version or 'any'}"
    assert f"`{profile.executable}` | {versions} |" in page("providers")


def test_the_refusal_of_each_opt_in_tool_and_argument_names_its_setting(server, core, everything):
    def arguments(tools):
        return tools["start_agent"]["inputSchema"]["properties"].keys()

    def remedy(refusal):
        return re.findall(r"For (\w+), ask the user to .*AGENTNAVE_[A-Z]", refusal)

    for name in everything.keys() - core.keys():
        reply = server.submit("tools/call", {"name": name, "arguments": {}}).result(PATIENCE)
        assert remedy(reply["error"]["message"]) == [name]
    for name in arguments(everything) - arguments(core):
        assert remedy(server.error("start_agent", **server.task(**{name: True}))) == [name]
    assert remedy(server.error("start_agent", **server.task(isolated=True))) == []
