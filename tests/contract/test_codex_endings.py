"""How Codex's driver reads the end of a turn, and what it keeps of the answer."""

from collections.abc import Sized

import pytest

from tests.contract.test_codex import VIOLATION, Codex

INCOMPLETE = "stream disconnected before completion: Incomplete response returned, reason: "


@pytest.mark.parametrize(
    ("status", "verdict"),
    [
        ("completed", ("succeeded", None)),
        ("interrupted", ("cancelled", None)),
        ("failed", ("failed", "unknown")),
        ("inProgress", ("failed", "unknown")),
        ("brandNew", ("failed", "unknown")),
        (None, ("failed", "unknown")),
    ],
)
def test_only_a_completed_turn_succeeds(status, verdict):
    codex = Codex().under_way()
    codex.complete("The answer.", status)

    assert (codex.result()["status"], codex.reason()) == verdict
    assert codex.result()["output"] == "The answer."


@pytest.mark.parametrize(
    ("info", "message", "reason"),
    [
        ("usageLimitExceeded", "It failed.", "quota_exhausted"),
        ("contextWindowExceeded", "It failed.", "limit_reached"),
        ("cyberPolicy", "It failed.", "refused"),
        ("sandboxError", "It failed.", "permission_denied"),
        ({"responseTooManyFailedAttempts": {"httpStatusCode": 503}}, "", "provider_unavailable"),
        ({"httpConnectionFailed": {"httpStatusCode": None}}, "", "provider_unavailable"),
        ("other", "It failed.", "unknown"),
        ("brandNew", "It failed.", "unknown"),
        ("other", f"{INCOMPLETE}max_output_tokens", "limit_reached"),
        ("other", f"{INCOMPLETE}content_filter", "refused"),
        ("other", f"{INCOMPLETE}brand_new", "unknown"),
    ],
)
@pytest.mark.parametrize("status", ["failed", "completed"])
def test_an_error_decides_the_reason_whatever_the_status(info, message, reason, status):
    codex = Codex().under_way()
    codex.complete("Half", status, error={"message": message, "codexErrorInfo": info})

    assert codex.reason() == reason


@pytest.mark.parametrize(
    ("phase", "between"),
    [
        (None, "hookPrompt"),
        (None, "contextCompaction"),
        ("final_answer", "webSearch"),
        ("final_answer", "reasoning"),
    ],
)
def test_a_finished_answer_is_not_replaced(phase, between):
    codex = Codex().under_way()
    codex.item("agentMessage", text="The review.", phase=phase)
    codex.item(between)
    codex.complete("Saved.")

    assert codex.result()["output"] == "The review.\n\nSaved."


@pytest.mark.parametrize(
    "show_sign",
    [
        lambda codex: codex.stderr(VIOLATION % b"permission_denied"),
        lambda codex: codex.item("fileChange", status="failed"),
        lambda codex: codex.item("commandExecution", status="failed", aggregatedOutput=None),
    ],
    ids=["log", "patch", "lost output"],
)
def test_a_turn_waits_for_the_check_of_the_sandbox(show_sign):
    codex = Codex("edit").under_way()
    show_sign(codex)
    codex.complete("done")
    assert codex.progress.turn_end is None

    codex.reply("command/exec", {"exitCode": 1, "stderr": "bwrap: no\n"})

    assert "sandbox cannot start" in codex.result()["error"]["message"]


@pytest.mark.parametrize(("delay", "reason"), [("599.9s", None), ("601.2s", "quota_exhausted")])
def test_only_a_long_wait_for_a_retry_ends_the_turn(delay, reason):
    codex = Codex().under_way()
    line = f"WARN codex_core::responses_retry: retrying delay={delay} http_status_code=429\n"
    codex.stderr(line.encode())

    assert len(codex.calls("turn/interrupt")) == bool(reason)
    codex.complete("done")
    assert codex.reason() == reason


def test_a_version_that_is_too_old_is_refused():
    codex = Codex(greeting={"userAgent": "agentnave/0.151.9 (Debian)"})

    assert codex.reason() == "cli_mismatch"
    assert "0.152.0" in codex.result()["error"]["message"]


def test_hooks_that_cannot_be_listed_keep_the_thread_from_opening():
    codex = Codex("read_only")
    codex.reply("hooks/list", error={"code": -32601, "message": "No such method."})
    codex.reply("config/read", {})

    assert (codex.calls("thread/start"), codex.reason()) == ([], "cli_mismatch")


def largest_collection(value, seen):
    """The length of the longest collection that the driver's own objects hold."""
    if id(value) in seen or not type(value).__module__.startswith("agentnave.adapters"):
        return len(value) if isinstance(value, Sized) and not isinstance(value, str) else 0
    seen.add(id(value))
    parts = getattr(value, "__dict__", {}).values()
    return max((largest_collection(part, seen) for part in parts), default=0)


def test_the_driver_stays_small_over_thousands_of_calls_approvals_and_sub_agents():
    codex = Codex("ask").under_way()
    for n in range(2000):
        codex.notify("item/started", item={"type": "fileChange", "id": f"call-{n}"})
        codex.says(id=n, method="item/fileChange/requestApproval", params={"itemId": f"call-{n}"})
        codex.call("answer", next(iter(codex.approvals)), True, None)
        codex.notify("thread/tokenUsage/updated", threadId=f"child-{n}", tokenUsage={"total": n})
    for _ in range(2000):
        codex.stderr(VIOLATION % b"read_only_file_system")

    assert 0 < largest_collection(codex.conversation, set()) <= 256
