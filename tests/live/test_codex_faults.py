"""Codex when its model, its sandbox or one of its MCP servers goes wrong."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.live.codex_home import ALLOW_MARK, add_rules, break_sandbox, configure
from tests.live.lab import Lab, answer_of, decide, follow_up, verdict
from tests.live.traits.codex import is_oldest, outside_the_sandbox
from tests.support.matrix import FIRST, SECOND, SIXTEEN_DAYS

NO_NAMESPACES = "setting up uid map: Permission denied"


@pytest.fixture
def lab(pinned_clis):
    with Lab("codex", retries=2, context_tokens=32_000) as lab:
        yield lab


def test_a_retried_reply_is_whole_and_a_cut_off_one_is_no_success(lab):
    whole = f"{FIRST} {SECOND}"
    for fault in ("DROP", "CUT"):
        assert answer_of(lab.run("TIMES:1", f"{fault}:{FIRST}", f"SAY:{whole}")) == whole

    limited = lab.run("TIMES:1", f"LIMIT:{FIRST}", f"SAY:{SECOND}")
    filtered = lab.run("TIMES:1", f"FILTER:{FIRST}", "SAY:Something else.")
    silenced = lab.run("TIMES:1", f"FILTER:{FIRST}", "THINK:hmm", "EMPTY")

    if is_oldest():  # it asks for the rest
        assert answer_of(limited) == f"{FIRST}\n\n{SECOND}"
    else:
        assert (verdict(limited), limited["output"]) == (("failed", "limit_reached"), FIRST)
    assert answer_of(filtered) == "Something else."
    assert "content filter" in filtered["warnings"][0]
    assert verdict(silenced) == ("failed", "empty_answer")


@pytest.mark.skipif(is_oldest(), reason="it ignores Retry-After, and gives up by itself")
@pytest.mark.parametrize(
    ("status", "reason"), [(429, "quota_exhausted"), (503, "provider_unavailable")]
)
def test_a_wait_of_days_ends_the_run_and_keeps_the_session(lab, status, reason):
    steps = f"RETRY_AFTER:{SIXTEEN_DAYS}", f"HTTP:{status}"
    run = lab.server.start(**lab.task(*steps, timeout_seconds=60))
    result = lab.server.result(run)

    assert (verdict(result), len(lab.model.requests)) == (("failed", reason), 1)
    assert result["error"]["retry_after_seconds"] == pytest.approx(SIXTEEN_DAYS, abs=60)
    assert answer_of(lab.server.result(follow_up(lab.server, run, "SAY:later"))) == "later"


def test_a_summary_of_the_context_is_no_answer(lab):
    result = lab.run("TOKENS:31000", "TIMES:1", "RUN:true", "SAY:done", access="full")

    assert lab.model.housekeeping, "Codex did not compact"
    assert (answer_of(result), result.get("earlier_outputs")) == ("done", None)


@pytest.mark.parametrize(
    ("error", "has_rules"),
    [
        (NO_NAMESPACES, False),
        (NO_NAMESPACES, True),
        # Codex sends no configWarning for these.
        ("Can't bind mount /oldroot/ on /newroot/: Permission denied", False),
        ("pivot_root: Invalid argument", False),
    ],
)
def test_a_sandbox_that_cannot_start_is_named(lab, error, has_rules):
    if has_rules:
        add_rules(lab.box, ALLOW_MARK)
    steps = "RUN:cat /dev/null/absent", "RUN:echo Permission denied; false", "SAY:done"
    assert answer_of(lab.run(*steps, access="edit")) == "done"
    break_sandbox(lab.box, error)

    for access in ("read_only", "edit"):
        result = lab.run(*steps, access=access)

        assert verdict(result) == ("blocked", "permission_denied"), result
        assert f"sandbox cannot start on this machine: bwrap: {error}" in result["error"]["message"]
    assert answer_of(lab.run(*steps, access="full")) == "done"


def test_a_run_that_does_without_the_broken_sandbox_is_only_warned(lab):
    break_sandbox(lab.box, NO_NAMESPACES)
    task = lab.task("RUN:mark made", outside_the_sandbox("mark made"), "SAY:done", access="ask")

    _, approved = decide(lab.server, lab.server.start(**task), lambda _: True)

    assert (lab.work / "made").exists()
    for result in (approved, lab.run("SAY:done", access="edit")):
        assert answer_of(result) == "done"
        assert NO_NAMESPACES in result["warnings"][0]


class Unauthorized(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(401)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST


def test_a_required_mcp_servers_401_is_not_the_providers(lab):
    with ThreadingHTTPServer(("127.0.0.1", 0), Unauthorized) as mcp:
        threading.Thread(target=mcp.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{mcp.server_port}/mcp"
        configure(lab.box, tables=f'[mcp_servers.docs]\nurl = "{url}"\nrequired = true')
        result = lab.run("SAY:hi")
        mcp.shutdown()

    assert verdict(result) == ("failed", "unknown")
    assert all(part in result["error"]["message"] for part in ("MCP server", "docs", "401"))
    assert "not from the provider" in result["error"]["hint"]
