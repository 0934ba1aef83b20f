import pytest
from dependency_injector import providers

from agentnave.container import Container, running
from agentnave.settings import Settings, SettingsError, read_settings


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
    ],
)
def test_a_bad_value_is_one_line_that_names_the_setting(name, text):
    with pytest.raises(SettingsError, match=f"AGENTNAVE_{name}") as raised:
        read(**{name: text})
    assert "\n" not in str(raised.value)


@pytest.mark.anyio
async def test_every_part_of_the_container_can_be_built(tmp_path):
    settings = read(STATE_DIR=str(tmp_path / "state"), TOOLSETS="team", REMOTE_FAR="carrier")
    container = Container(settings=settings, environ={})
    async with running(container):
        built = [part() for part in container.traverse(types=[providers.Singleton])]
    assert container.starter() in built
