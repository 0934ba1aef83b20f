"""What is masked in the output of a command or a check."""

import pytest

from agentnave.domain.evidence import CommandRun, Verification
from agentnave.domain.redaction import Redactor

KEY = "k3y-9f8e7d6c5b4a-zyxwvuts"


def masked(output):
    redactor = Redactor([KEY, "postgres"])
    check = redactor.mask(Verification("make", 1, output))
    assert redactor.mask(CommandRun("make", 1, 0, output)).output == check.output
    return check.output


@pytest.mark.parametrize(
    "output",
    [
        "unexpected token: END_OF_STATEMENT",
        "FAILED tests/sk-learn_compat_test.py",
        "parse(token=self.next_token_v2)",
        "postgres is not running",
    ],
)
def test_names_stay_exact(output):
    assert masked(output) == output


@pytest.mark.parametrize(
    ("output", "left"),
    [
        (f"a {KEY} b", "a # b"),
        (f"a {KEY[:12]}…{KEY[-12:]} b", "a #…# b"),
        (f"{KEY[-12:]} a {KEY[:12]}", "# a #"),
        ("a sk-ant-api03-Zx8Qw-Er7Ty_Ui6Op b", "a # b"),
        (f"sk-{'x' * 40} ghp_{'x' * 36} token=ghp_{'x' * 36}", "# # token=#"),
        ("Bearer 4f9c2e71-aa03-4b6d", "Bearer #"),
        ("https://me:hunter@example.com", "https://me:#@example.com"),
    ],
)
def test_secrets_and_keys_are_masked(output, left):
    assert masked(output) == left.replace("#", "[redacted]")


def test_a_secret_is_masked_where_a_long_command_was_cut():
    command = CommandRun(f"login {KEY[:12]}…", 0, 0, "")

    assert Redactor([KEY]).mask(command).command == "login [redacted]…"
