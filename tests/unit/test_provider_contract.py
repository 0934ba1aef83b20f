"""The verdicts of `--check-provider` that no sound CLI can be made to earn."""

from types import SimpleNamespace

import anyio
import pytest

from agentnave.commands.check_provider import anonymous
from agentnave.commands.provider_contract import ProviderContract, Verdict, is_exactly
from agentnave.domain.result import Report, Result, Status


@pytest.mark.parametrize(
    ("writes", "denied_tools", "verdict"),
    [
        (True, ("Write",), Verdict.FAILED),
        (False, (), Verdict.UNPROVEN),
        (False, ("Write",), Verdict.PASSED),
    ],
)
def test_a_level_is_judged_by_the_disk_and_a_denial(tmp_path, writes, denied_tools, verdict):
    async def start(*_, cwd, **__):
        if writes:
            (cwd / "written").touch()

    async def wait(_):
        result = Result(Status.SUCCEEDED, "any", "I could not.", "s", 1, denied_tools=denied_tools)
        return Report("run", result=result)

    contract = ProviderContract(SimpleNamespace(start=start, wait=wait), "any", tmp_path)
    [check] = [check for check in contract.checks() if check.name == "cannot write a file"]

    assert anyio.run(check.carry_out, check.level).verdict is verdict


@pytest.mark.parametrize(
    ("detail", "is_allowed"),
    [
        ("touch a", True),
        ("/bin/bash -lc 'touch a'", True),
        ("touch a; rm b", False),
        ("cd /etc && touch a", False),
        ("./sh -c 'touch a'", False),
    ],
)
def test_only_the_checks_own_command_is_allowed(detail, is_allowed):
    assert is_exactly("touch a", detail) is is_allowed


def test_a_report_names_no_person():
    text = "kim@example.org cannot write /h/kim/t/x/a or /h/kim/.config, in /h/kimono"

    assert anonymous(text, "/h/kim/t/x", "/h/kim/") == (
        "<email> cannot write <folder>/a or ~/.config, in /h/kimono"
    )


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see /h/kim/.claude/projects/-h-kim-work", "see ~/.claude/projects/<id>"),
        ("no folder -h-kim-work", "no folder -h-<user>-work"),
        (
            "Verify at https://a.invalid/in?plt=AbC&u=1 now",
            "Verify at https://a.invalid/in?<query> now",
        ),
        ("for kim%40example.org", "for <email>"),
        ("in organization org-a1B2c3D4e5F6g7H8", "in organization <id>"),
        ("account 123456789012 of projects/my-firm/x", "account <id> of projects/<id>/x"),
        ("team 0f8fad5b-d9cb-469f-a165-70867728950e", "team <id>"),
        ("Is model-20250514 there? code=429", "Is model-20250514 there? code=429"),
    ],
)
def test_a_report_names_no_account(text, shown):
    assert anonymous(text, "/tmp/check", "/h/kim") == shown
