"""The interface may only grow, and the comparison notices each way in which it could shrink."""

import subprocess

import pytest

from tests.compatibility.comparison import breaks
from tests.compatibility.interface import describe
from tests.compatibility.recorded import RELEASES, load
from tests.support.server import COMMAND
from tests.support.standin import standin_env

FIRST = RELEASES / "0509ce4/interface.json"
GONE = object()
START = "tools/default/start_agent/input"
ARGUMENTS = f"{START}/properties"
RESULT = "tools/default/wait_agent/output/properties/result"
WAIT = "python/Client/methods/wait"
NEW_PARAMETER = {"name": "extra", "kind": "KEYWORD_ONLY", "default": None}


@pytest.fixture(scope="module")
def present(tmp_path_factory):
    return describe(tmp_path_factory.mktemp("interface"))


def test_the_interface_has_only_grown(release, present):
    assert list(breaks(load(release / "interface.json"), present)) == []


def test_the_command_still_prints_a_registration(tmp_path):
    command = [*COMMAND, "--print-config", next(iter(load(FIRST)["hosts"])), "--max-depth", "7"]
    done = subprocess.run(command, env=standin_env(tmp_path), capture_output=True, text=True)
    assert (done.returncode, "agentnave" in done.stdout, "7" in done.stdout) == (0, True, True)


def breaks_after(path, change):
    """`change` is the new value at `path`, a function of the old one, or GONE."""
    part = changed = load(FIRST)
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("/"))
    for key in parents:
        part = part[key]
    if change is GONE:
        del part[last]
    else:
        part[last] = change(part[last]) if callable(change) else change
    return list(breaks(load(FIRST), changed))


@pytest.mark.parametrize(
    ("path", "change", "complaint"),
    [
        ("tools/everything/press_keys", GONE, "press_keys: removed"),
        (f"{ARGUMENTS}/label", GONE, "label: removed"),
        (f"{START}/required", lambda old: [*old, "label"], "label: newly required"),
        (f"{ARGUMENTS}/timeout_seconds/type", "integer", "type number removed"),
        (f"{ARGUMENTS}/provider/enum", lambda old: old[1:], "'antigravity' removed"),
        (f"{ARGUMENTS}/cwd/enum", ["/"], "narrowed to a list"),
        (f"{ARGUMENTS}/timeout_seconds/maximum", 60, "maximum narrowed"),
        (f"{ARGUMENTS}/timeout_seconds/minimum", 5, "minimum narrowed"),
        (f"{ARGUMENTS}/prompt/maxLength", 10, "maxLength narrowed"),
        (f"{ARGUMENTS}/prompt/pattern", "^a", "pattern narrowed"),
        (f"{ARGUMENTS}/provider_options/additionalProperties", False, "type string removed"),
        (f"{ARGUMENTS}/timeout_seconds/default", 60, "default changed"),
        (f"{RESULT}/properties/warnings", GONE, "warnings: removed"),
        (f"{RESULT}/required", lambda old: old[1:], "made optional"),
        (f"{RESULT}/properties/output/type", ["string", "null"], "may now be null"),
        (f"{RESULT}/properties/warnings/items/type", "object", "type string removed"),
        (f"{RESULT}/properties/status/enum", lambda old: old[1:], "'succeeded' removed"),
        ("resources", {}, "removed"),
        ("settings/KEEP_DAYS", "7", "changed from '14' to '7'"),
        ("flags/--max-access", GONE, "--max-access: removed"),
        ("hosts/codex", GONE, "codex: removed"),
        ("providers/claude/options/effort", GONE, "effort: removed"),
        ("providers/codex/access/edit", GONE, "edit: removed"),
        ("python/testing.Agent/methods/fail", GONE, "fail: removed"),
        (f"{WAIT}/parameters/1/name", "run", "invocation_id: removed"),
        (f"{WAIT}/parameters/1/kind", "KEYWORD_ONLY", "to KEYWORD_ONLY"),
        (f"{WAIT}/parameters/2/default", "30", "default changed"),
        (f"{WAIT}/parameters", lambda old: [*old, NEW_PARAMETER], "extra: newly required"),
        (f"{WAIT}/is_async", False, "is_async: changed"),
        ("python/Result/parameters", lambda old: old[::-1], "status: moved"),
        ("python/Snapshot/fields/approval/request_id", GONE, "request_id: removed"),
        ("python/Status/members/BLOCKED", "stopped", "changed from 'blocked'"),
        ("python/RequestError/bases/Exception", GONE, "Exception: removed"),
    ],
)
def test_a_break_is_noticed(path, change, complaint):
    assert complaint in "\n".join(breaks_after(path, change))


def as_choices(schema):
    return {"anyOf": [{"type": name} for name in reversed(schema["type"])]}


@pytest.mark.parametrize(
    ("path", "change"),
    [
        (f"{ARGUMENTS}/extra", {"type": "string"}),
        (f"{ARGUMENTS}/prompt/description", "Other words."),
        (f"{ARGUMENTS}/provider/enum", lambda old: ["extra", *reversed(old)]),
        (f"{ARGUMENTS}/timeout_seconds/maximum", GONE),
        (f"{START}/required", lambda old: old[1:]),
        (f"{RESULT}/properties/session_id", as_choices),
        (f"{RESULT}/required", lambda old: [*old, "warnings"]),
        (
            "tools/default/read_agent/output",
            lambda old: {"$defs": {"Page": old}, "$ref": "#/$defs/Page"},
        ),
        (f"{WAIT}/parameters", lambda old: [*old, NEW_PARAMETER | {"default": "None"}]),
    ],
)
def test_growth_and_another_spelling_are_no_break(path, change):
    assert breaks_after(path, change) == []
