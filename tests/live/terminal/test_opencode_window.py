"""opencode's TUI, when the model's reply goes wrong."""

from tests.live.lab import Lab, answer_of, follow_up, verdict
from tests.live.terminal.windows import no_tmux_left
from tests.support.matrix import SIXTEEN_DAYS


def test_an_opencode_window_tells_how_each_reply_ended(pinned_clis):
    with (
        Lab("opencode", context_tokens=32000) as lab,
        no_tmux_left(lab.box.env),
        lab.serve(TOOLSETS="terminal", MAX_ACCESS="full") as server,
    ):
        lab.traits.customise(lab.box)
        started = server.call("start_terminal_agent", **lab.task("LIMIT:half", access="ask"))
        pane = started["pane"]

        def turn(*steps):
            result = server.result(follow_up(server, pane, *steps))
            return *verdict(result), result["output"]

        cut = server.result(started["invocation_id"])
        assert (*verdict(cut), cut["output"]) == ("failed", "limit_reached", "half")
        assert turn("FILTER:rude") == ("blocked", "refused", "rude")
        assert turn("DROP:piece") == ("failed", "provider_unavailable", "piece")
        assert turn("TIMES:1", "CUT:piece", "SAY:whole") == ("succeeded", None, "whole")
        assert turn("EMPTY") == ("failed", "empty_answer", "")
        assert turn("RUN:forbidden file", "SAY:tried") == ("blocked", "permission_denied", "tried")

        requests = len(lab.model.requests)
        steps = "TOKENS:31000", "TIMES:1", "SAY:the review", "SAY:Nothing more."
        assert answer_of(server.result(follow_up(server, pane, *steps))) == "the review"
        assert len(lab.model.requests) == requests + 1
        assert turn("HTTP:413") == ("failed", "limit_reached", "")

        waiting = follow_up(server, pane, f"RETRY_AFTER:{SIXTEEN_DAYS}", "HTTP:429")
        snapshot = server.snapshot(waiting, lambda seen: "dialog" in seen)
        assert snapshot["dialog"].startswith("usage limit: opencode tries again in 384.0 hours")
        server.call("cancel_agent", invocation_id=waiting)
        server.call("cancel_agent", invocation_id=pane)
