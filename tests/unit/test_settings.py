import json
import os

import pytest
from dependency_injector import providers

from agentnave.adapters.providers.registry import build_driver, search_sessions
from agentnave.container import Container, running
from agentnave.main import main
from agentnave.settings import FIXED, Settings, SettingsError, read_settings, warn_of_unknown_names
from tests.support.requests import make_request


def read(flags=None, **values):
    return read_settings({f"AGENTNAVE_{name}": text for name, text in values.items()}, flags)


def test_nothing_set_gives_the_defaults():
    assert read(MAX_ACCESS=" ", INVOCATION="marker") == Settings()


def test_lists_forgive_spaces_case_repeats_and_gaps():
    settings = read(EXCLUDED_PROVIDERS=" Claude,,CODEX , claude,", TOOLSETS="Team, team")
    assert (settings.excluded_providers, settings.toolsets) == ({"claude", "codex"}, {"team"})


def test_a_flag_outranks_its_variable():
    assert read({"MAX_CONCURRENT": "2"}, MAX_CONCURRENT="5").max_concurrent == 2


def test_an_acp_agent_is_a_provider_with_settings_of_its_own():
    settings = read(ACP_MINE="agent --name 'a b'", ARGS_MINE="-v", EXCLUDED_PROVIDERS="mine")
    assert settings.acp == {"mine": ("agent", "--name", "a b")}
    assert (settings.providers[-1], settings.args) == ("mine", {"mine": ("-v",)})


def test_a_misspelt_name_is_reported():
    names = read(MAX_ACESS="full", BIN_CLOUD="/x").unknown_names
    assert names == ("AGENTNAVE_BIN_CLOUD", "AGENTNAVE_MAX_ACESS")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("MAX_ACCESS", "inherit"),
        ("MAX_CONCURRENT", "0"),
        ("MAX_CONCURRENT", "1.5"),
        ("MAX_WAIT_SECONDS", "nan"),
        ("MAX_OUTPUT_CHARS", "10"),
        ("ALLOWED_ROOTS", "relative"),
        ("ALLOWED_ROOTS", ","),
        ("TOOLSETS", "teams\nx"),
        ("ARGS_CLAUDE", "'open"),
        ("ACP_CLAUDE", "x"),
        ("HTTP", "localhost"),
        ("HTTP", "8000"),
        ("EXCLUDED_PROVIDERS", "cloud"),
        ("EXCLUDED_PROVIDERS", "${EXCLUDED}"),
        ("MAX_ACCESS", "${LEVEL}"),
        ("MAX_WAIT_SECONDS", "5m"),
        ("WITHHOLD_ENV", "AWS_*"),
        ("WITHHOLD_ENV", "$A_KEY"),
        ("ALLOWED_ROOTS", "[]"),
        ("ALLOWED_ROOTS", '""'),
        ("ALLOWED_ROOTS", "/srv/*"),
        ("ALLOWED_ROOTS", "${UNSET}/work"),
        ("ALLOWED_ROOTS", "file:///srv"),
        ("STATE_DIR", "/var/$UNSET"),
        ("BIN_CLAUDE", "npx claude"),
        ("BIN_CLAUDE", "/opt/claude --debug"),
        ("BIN_CLAUDE", '""'),
        ("REMOTE_FAR", "''"),
        ("ACP_MINE", "DEBUG=1 agent"),
        ("HTTP_TOKEN", "${TOKEN}"),
    ],
)
def test_a_bad_value_is_one_line_that_names_the_setting(name, text):
    with pytest.raises(SettingsError, match=f"AGENTNAVE_{name}") as raised:
        read(**{name: text})
    assert "\n" not in str(raised.value)


KEYS = {"A_KEY", "B_KEY"}
ROOTS = ("/srv/a", "/srv/b")
SSH = {"far": ("ssh", "build1")}


@pytest.mark.parametrize(
    ("name", "expected", "texts"),
    [
        ("WITHHOLD_ENV", KEYS, ["A_KEY B_KEY", "A_KEY;B_KEY", "A_KEY:B_KEY", "A_KEY\nB_KEY"]),
        ("WITHHOLD_ENV", KEYS, ['"A_KEY,B_KEY"', '["A_KEY", "B_KEY"]', "['A_KEY', 'B_KEY']"]),
        ("EXCLUDED_PROVIDERS", {"grok", "codex"}, ["Grok codex", '["grok","codex"]']),
        ("TOOLSETS", {"team", "terminal"}, ["team; Terminal", "'team terminal'"]),
        ("MAX_ACCESS", "read_only", ["read-only", "ReadOnly", "read only", '"READ_ONLY"']),
        ("MAX_CONCURRENT", 4, ['"4"', " 4 "]),
        ("ALLOWED_ROOTS", ROOTS, ["/srv/a:/srv/b", "/srv/a; /srv/b;", "/srv/a /srv/b"]),
        ("ALLOWED_ROOTS", ROOTS, ['"/srv/a,/srv/b"', '"/srv/a" "/srv/b"', "/srv/a\n/srv/b"]),
        ("ALLOWED_ROOTS", ROOTS, ['["/srv/a", "/srv/b"]', "['/srv/a', '/srv/b']"]),
        ("ALLOWED_ROOTS", ROOTS, ["$BASE/a:${BASE}/b", "{env:BASE}/a,${env:BASE}/b", "$BOTH"]),
        ("ALLOWED_ROOTS", ROOTS, ["${UNSET:-/srv}/a:/srv/b", "${BASE:-/x}/a /srv/b"]),
        ("ALLOWED_ROOTS", ("/My Work", "~/b/"), ["/My Work:~/b/", r"/My\ Work, ~/b/"]),
        ("ALLOWED_ROOTS", ("/a,b",), ['["/a,b"]']),
        ("STATE_DIR", "/srv/state", ["'/srv/state'", "$BASE/state", '"${BASE}/state"']),
        ("TMUX_SOCKET", "/srv/tmux", ["$BASE/tmux", "/srv/tmux,123,0"]),
        ("BIN_CLAUDE", {"claude": "/srv/My Tools/claude"}, ['"$BASE/My Tools/claude"']),
        ("REMOTE_FAR", SSH, ['"ssh build1"', '["ssh", "build1"]']),
        ("REMOTE_FAR", {"far": ("/srv/ssh", "$HOME")}, ["$BASE/ssh $HOME"]),
        ("ACP_MINE", {"mine": ("~/agent", "--acp")}, ["~/agent --acp"]),
        ("ARGS_CLAUDE", {"claude": ("--model", "a")}, ['"--model a"', '["--model", "a"]']),
        ("ARGS_CLAUDE", {"claude": ("--system=be brief",)}, ['"--system=be brief"']),
    ],
)
def test_a_value_works_however_people_type_it(name, expected, texts):
    field = name.lower() if name in FIXED else name.partition("_")[0].lower()
    for text in texts:
        environ = {f"AGENTNAVE_{name}": text, "BASE": "/srv", "BOTH": "/srv/a:/srv/b"}

        assert getattr(read_settings(environ), field) == expected, text


@pytest.mark.parametrize("name", ["a$b", "a: ~b", "a*", "a b", "[a]", "a;"])
def test_a_path_that_exists_is_taken_as_it_is_written(tmp_path, name):
    (path := tmp_path / name).mkdir()

    settings = read(ALLOWED_ROOTS=str(path), STATE_DIR=str(path), TERMINAL=f"'{path}'")

    assert settings.allowed_roots == settings.terminal == (settings.state_dir,) == (str(path),)


def test_a_key_that_a_shell_put_in_place_of_its_name_is_refused_and_not_shown():
    with pytest.raises(SettingsError, match="item 2 is not the name") as raised:
        read_settings({"AGENTNAVE_WITHHOLD_ENV": "A_KEY,hunter2", "B_KEY": "hunter2"})
    assert "hunter2" not in str(raised.value)


def test_an_address_is_not_a_url():
    assert read(HTTP='"[::1]:80"', HTTP_TOKEN="$ecret").http == ("::1", 80)
    with pytest.raises(SettingsError, match="host:"):
        read(HTTP="http://localhost:80", HTTP_TOKEN="secret")


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("AGENTNAVE_MAX_ACESS", "MAX_ACCESS"),
        ("AGENTNAVE_ACCESS", "MAX_ACCESS"),
        ("AGENTNAVE_MAX-ACCESS", "MAX_ACCESS"),
        ("agentnave_max_access", "MAX_ACCESS"),
        ("AGENT_NAVE_MAX_ACCESS", "MAX_ACCESS"),
        ("AGENTNAVE_ALLOWED_DIRS", "ALLOWED_ROOTS"),
        ("AGENTNAVE_EXCLUDE", "EXCLUDED_PROVIDERS"),
        ("AGENTNAVE_WITHOLD_ENV", "WITHHOLD_ENV"),
        ("AGENTNAVE_MAX_CONCURRENCY", "MAX_CONCURRENT"),
        ("AGENTNAVE_BIN_KIMMI", "BIN_KIMI"),
        ("AGENTNAVE_QWEN_ARGS", "ARGS_QWEN"),
    ],
)
def test_the_warning_of_a_misspelt_setting_names_the_right_spelling(name, meant, caplog):
    warn_of_unknown_names(read_settings({name: "1"}))

    assert caplog.messages == [
        f"{name} is not a setting, and is ignored. Did you mean AGENTNAVE_{meant}?"
    ]


def test_other_unknown_names_get_a_warning(caplog):
    names = ("AGENTNAVE_KEEP_RUN", "AGENTNAVE_MAX_WAIT", "WITHHOLD_ENV", "agentnave_watch")

    warn_of_unknown_names(read_settings(dict.fromkeys((*names, "MAX_DEPTH"), "1")))

    assert tuple(message.split()[0] for message in caplog.messages) == names


def test_a_repeated_list_flag_adds_and_another_flag_replaces(capsys, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr("agentnave.main.start_log", lambda _: None)
    flags = "--withhold-env A --withhold-env B --max-access full --max-access edit"

    assert main(["--print-config", "opencode", *flags.split()]) == 0

    printed = json.loads(capsys.readouterr().out)["mcp"]["agentnave"]["environment"]
    assert (printed["AGENTNAVE_WITHHOLD_ENV"], printed["AGENTNAVE_MAX_ACCESS"]) == ("A,B", "edit")


@pytest.mark.anyio
async def test_every_part_of_the_container_can_be_built(tmp_path):
    settings = read(STATE_DIR=str(tmp_path / "state"), TOOLSETS="team", REMOTE_FAR="carrier")
    container = Container(settings=settings, environ={})
    async with running(container):
        built = [part() for part in container.traverse(types=[providers.Singleton])]
    assert container.starter() in built


@pytest.mark.parametrize("name", ["copilot", "qwen", "kimi"])
def test_an_operators_agent_takes_the_place_of_a_later_built_in_provider(name):
    settings = read(**{f"ACP_{name.upper()}": "/opt/own --acp"})
    driver = build_driver(name, ("-v",), settings.acp)
    spec = driver.open(make_request(name, "task", "/work")).launch_spec

    assert (driver.profile.executable, spec.args) == ("/opt/own", ("--acp", "-v"))
    assert (settings.providers.count(name), settings.advice) == (1, {name: ""})
    assert next(search_sessions({}, settings.acp, name, "/work", 1)).spec.args == ("--acp",)


def test_the_only_variable_to_withhold_need_not_be_set():
    assert read_settings({"AGENTNAVE_WITHHOLD_ENV": "MY_TOKEN"}).withhold_env == {"MY_TOKEN"}
