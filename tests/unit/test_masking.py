"""Secrets are masked as values leave, and nothing else is changed."""

import json
import logging
from dataclasses import dataclass
from urllib.parse import quote, quote_plus

import pytest

from agentnave.commands.log import MaskingFormatter
from agentnave.domain import events as ev
from agentnave.domain.failure import Exit
from agentnave.domain.redaction import Redactor
from agentnave.domain.views import View
from tests.unit.world import world

KEY = "k3y-9f8e7d6c5b4a"
AWKWARD = [
    'pa"ss\\w0rd-1',
    "first-line-of-the-key\nsecond-line-of-the-key",
    "/K7MDENG/bPxRfi+CY",
    "pässwörd-1",
]


def test_a_field_that_says_nothing_of_masking_gets_the_strictest():
    @dataclass(frozen=True)
    class Later:
        texts: tuple
        by_name: dict

    value = Later((f"a {KEY}", f"Bearer {'b' * 20}"), {"name": KEY})
    assert Redactor([KEY]).mask(value) == Later(
        ("a [redacted]", "Bearer [redacted]"), {"name": "[redacted]"}
    )


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("PGPASSWORD", KEY, True),
        ("MYSQL_PWD", KEY, True),
        ("SMTP_PASS", KEY, True),
        ("AWS_BEARER_TOKEN_BEDROCK", KEY, True),
        ("SECRET_KEY_BASE", KEY, True),
        ("OPENAI_API_KEY_2", KEY, True),
        ("AWS_SECRET_ACCESS_KEY", "/abcdef/ghijkl+1", True),
        ("SIGNING_KEY", "/K7MDENG/bPxRfi+CY", True),
        ("SIGNING_KEY", "/home/me/signing.pem", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", "~/keys/google.json", False),
        ("API_TOKEN_FILE", "token-of-mine.txt", False),
        ("OAUTH_TOKEN_URL", "https://example.invalid/t", False),
        ("STRIPE_KEY_LIVE", KEY, True),
        ("GH_TOKEN2", KEY, True),
        ("AZURE_STORAGE_CONNECTION_STRING", KEY, True),
        ("SLACK_WEBHOOK_URL", "https://example.invalid/T0/B0/x1", True),
        ("COSMOS_PRIMARY_KEY", KEY, True),
        ("ADMIN_PASSWORD", "Xkqzvbnrtwplm", True),
        ("CACHE_KEY", "node_modules", False),
        ("SORT_KEY", "created_at", False),
        ("GIT_CONFIG_KEY_0", "core.fsmonitor", False),
        ("PWD", "/K7MDENG/project", False),
        ("TOKENIZERS_PARALLELISM", "false-or-true", False),
    ],
)
def test_a_variable_is_a_secret_by_its_name(name, value, is_secret):
    masked = Redactor.for_environment({name: value}).mask_known(f"<{value}>")
    assert masked == ("<[redacted]>" if is_secret else f"<{value}>")


def test_the_password_in_a_variables_address_is_a_secret():
    redactor = Redactor.for_environment({"DATABASE_URL": "postgres://me:p%40ss-w0rd@db/app"})
    assert redactor.mask_known("p@ss-w0rd, db/app") == "[redacted], db/app"


@pytest.mark.parametrize("name", ["ANTHROPIC_CUSTOM_HEADERS", "COPILOT_PROVIDER_HEADERS"])
def test_a_key_in_custom_headers_is_a_secret(name):
    headers = f"X-Team: platform-team\nAuthorization: Bearer {KEY}"
    redactor = Redactor.for_environment({name: headers})
    assert redactor.mask_known(f"{KEY} platform-team") == "[redacted] platform-team"


@pytest.mark.anyio
async def test_a_word_that_a_secret_starts_or_ends_with_stays_in_an_answer():
    environ = {"DB_PASSWORD": "123password", "JWT_SECRET": "development-secret"}
    async with world(environ=environ) as w:
        _, result = await w.run(answer := "password reset is broken in development")
    assert (result.output, result.warnings) == (answer, ())


@pytest.mark.parametrize("secret", AWKWARD)
@pytest.mark.parametrize(
    "spelt",
    [
        str,
        json.dumps,
        lambda t: json.dumps(json.dumps(t)),
        lambda t: quote(t, ""),
        quote,
        quote_plus,
    ],
)
def test_a_secret_is_masked_however_it_is_spelt(secret, spelt):
    assert Redactor([secret]).mask_known(spelt(secret)).strip('"\\') == "[redacted]"


@pytest.mark.anyio
@pytest.mark.parametrize("secret", [*AWKWARD, "12345678901"])
async def test_structured_output_is_checked_first_and_stays_json_once_masked(secret):
    value = int(secret) if secret.isdigit() else secret
    schema = {"properties": {"key": {"const": value}}, "required": ["key"]}
    async with world(environ={"DB_PASSWORD": secret}) as w:
        _, result = await w.run(json.dumps({"key": value, "n": 1}), output_schema=schema)
    assert result.status == "succeeded"
    assert json.loads(result.structured_json) == {"key": "[redacted]", "n": 1}
    assert "[redacted]" in result.output
    assert result.warnings == ("A secret in the answer was replaced by [redacted].",)


@pytest.mark.anyio
async def test_an_ordinary_word_is_masked_in_diagnostics_but_not_in_answers_or_approvals():
    answer, command = '{"db":"postgres","url":"postgresql://db"}', "psql -U postgres"
    async with world(environ={"POSTGRES_PASSWORD": "postgres"}) as w:
        run = await w.start(output_schema={"properties": {"db": {"const": "postgres"}}})
        w.agent.emit(ev.Warned("postgresql refused postgres"))
        w.agent.emit(ev.ApprovalRequested("1", "Bash", command))
        assert (await w.snapshot(run)).approval.detail == command
        w.agent.reply(answer)
        await w.settle()
        result = (await w.services.waiter.wait([run], 3600))[0].result
    assert (result.status, result.output, result.structured_json) == ("succeeded", answer, answer)
    assert result.warnings == ("postgresql refused [redacted]",)


@pytest.mark.anyio
@pytest.mark.parametrize("lead", [0, 110, 190, 290, 500, 590])
async def test_no_cut_leaves_a_part_of_a_secret(lead):
    secret = "".join(f"S{number:03}-" for number in range(160))
    text = "x" * lead + secret
    async with world(environ={"A_TOKEN": secret}) as w:
        run = await w.start()
        await w.send(run, text, model="other")
        w.agent.emit(ev.Warned(text), ev.ToolEnded("sh", output=text + secret + text[:lead]))
        w.agent.emit(ev.ToolStarted("sh", text), ev.Said(text[:-9]))
        w.agent.process.print(secret.encode() + b"y" * (65536 - 700), to_stderr=True)
        seen = [repr(await w.snapshot(run))]
        w.agent.process.end(Exit(code=1))
        seen.append(repr(await w.result(run)))
        for view in (View.EVENTS, View.STDERR, View.DETAILS):
            seen.append((await w.services.reader.read(run, view, None, 10**6)).text)
    pieces = [secret[start : start + 10] for start in range(len(secret) - 10)]
    assert "[redacted]" in seen[-1]
    assert [piece for piece in pieces if piece in "".join(seen)] == []


def test_the_log_masks_a_traceback_too():
    error = ValueError(f"bad {KEY}")
    record = logging.makeLogRecord({"msg": "failed", "exc_info": (ValueError, error, None)})
    assert MaskingFormatter(Redactor([KEY])).format(record).endswith("bad [redacted]")
