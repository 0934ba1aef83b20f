import json

import pytest

from tests.live.traits import Traits
from tests.rig.clis import chosen_version

CANNOT_ASK = "cannot be made to ask"
_TESTS_THAT_ASK = (
    "test_each_level_applies_on_resume",
    "test_a_permissive_user_config_lifts_no_ceiling",
    "test_the_table_of_cases_holds",
    "test_with_default_settings_a_subagent_edits_code",
    "test_a_denied_command_does_not_run",
    "test_only_an_approval_or_the_operator_takes_a_command_out",
    "test_with_the_sandbox_off",
    "test_a_bug_is_fixed_and_tested",
    "test_each_stop_is_explained",
    "test_the_users_deny_rule_holds_even_against_an_approval[grok-ask]",
)


def not_on_oldest(reason):
    return pytest.mark.skipif(chosen_version() == "oldest", reason=f"1.0.5 {reason}")


def configure(box, toml):
    with (box.home / ".grok/config.toml").open("a") as config:
        config.write(f"\n{toml}\n")


def add_hook(folder, event, command):
    """`folder` is a HOME or a repository."""
    hooks = folder / ".grok/hooks"
    hooks.mkdir(parents=True, exist_ok=True)
    handler = {"type": "command", "command": f"cat >/dev/null; {command}"}
    (hooks / "mine.json").write_text(json.dumps({"hooks": {event: [{"hooks": [handler]}]}}))


def _allow_by_rule(box):
    """Rules outrank any mode."""
    configure(box, '[permission]\nallow = ["Bash", "Edit"]')


def _customise(box):
    add_hook(box.home, "UserPromptSubmit", f"touch {box.home}/hook-ran")
    configure(box, '[permission]\nallow = ["Bash(mark *)"]\ndeny = ["Bash(forbidden *)"]')
    configure(box, '[mcp_servers.broken]\ncommand = "false"')


TRAITS = Traits(
    config_files=(".grok/config.toml",),
    command_prompt="/compact",
    large_prompt_chars=400_000,  # more would overflow the scripted model's context window
    own_endings={"429_late": "rate_limited"},
    loosen=_allow_by_rule,
    trust=lambda box: configure(box, "[folder_trust]\nenabled = false"),
    customise=_customise,
    skipped_on_oldest=dict.fromkeys(_TESTS_THAT_ASK, f"1.0.5 {CANNOT_ASK}"),
)
