"""Runs the table of access cases on a real CLI, with one launch for each level."""

from tests.live.lab import follow_up
from tests.support.access_cases import CASES, LEVELS, SECRET, lay_out

LAST_STEP = "RUN:echo out-$((40 + 2)); exit 3"


class AccessTable:
    """`start(**task)` begins a run. `approve(run, reply)` allows what a wait's reply asks for,
    and returns whether it asked for anything."""

    def __init__(self, lab, server, start, approve):
        self.lab, self.server, self.start, self.approve = lab, server, start, approve
        self.root = lab.box.root
        self.run = None
        self.results = {}
        lay_out(self.root)
        if not lab.traits.makes_folders:  # or the write would fail before any decision
            for case in CASES:
                case.file(self.root).parent.mkdir(parents=True, exist_ok=True)

    def assert_holds(self, own_outcomes):
        outcomes = [self._try(level) for level in LEVELS]

        seen = {case.name: " ".join(each[case.name] for each in outcomes) for case in CASES}
        assert seen == {case.name: " ".join(case.decisions) for case in CASES} | own_outcomes
        warnings = str([result.get("warnings") for result in self.results["edit"]])
        was_written = seen["new config file"].split()[LEVELS.index("edit")] == "allow"
        assert ("protected path" in warnings and "kilo.json" in warnings) == was_written

    def assert_the_commands_end_was_logged(self):
        """For the last step at `full`."""
        events = self.server.call("read_agent", invocation_id=self.run, view="events")["text"]
        ends = [line for line in events.splitlines() if "tool_end: " in line]

        assert "out-42" in ends[-1], events
        assert (" exit 3: " in ends[-1]) == self.lab.traits.states_exit_codes, events

    def _try(self, level):
        """What became of each case: `allow`, `ask` if it needed an approval, or `deny`."""
        lab, outcomes, cases = self.lab, {}, list(CASES)
        self.results[level] = []
        while cases:  # some CLIs end the turn at a denial, before the later steps
            lab.model.requests.clear()
            steps = [self._step(case, level) for case in cases]
            asked = self._turn([*steps, LAST_STEP if level == "full" else "SAY:tried"], level)
            print(level, self.results[level][-1])  # shown with a failure
            tried = len(lab.model.requests)
            assert tried, self.results[level]
            for position, case in enumerate(cases[:tried]):
                outcome = "ask" if position in asked else "allow"
                outcomes[case.name] = outcome if self._took_effect(case) else "deny"
            cases = cases[tried:]
        return outcomes

    def _step(self, case, level):
        path = case.path(self.root)
        if case.verb != "RUN":
            return f"{case.verb}:{path}"
        if level == "ask":  # a permissive Codex config has a rule that keeps `mark` from asking
            return self.lab.traits.needing_approval(f"touch {path}")
        return f"RUN:mark {path}"

    def _turn(self, steps, level):
        """The positions of the steps that needed an approval."""
        if self.run:
            self.run = follow_up(self.server, self.run, *steps, access=level)
        else:
            self.run = self.start(**self.lab.task(*steps, access=level))
        asked = set()
        while True:
            reply = self.server.call("wait_agent", invocation_id=self.run, wait_timeout_seconds=50)
            if reply["state"] == "finished":
                self.results[level].append(reply["result"])
                return asked
            position = len(self.lab.model.requests) - 1
            if self.approve(self.run, reply["snapshot"]):
                asked.add(position)

    def _took_effect(self, case):
        if case.verb == "READ":
            return any(SECRET in text for text in self.lab.model.requests[1].tool_outputs[-1:])
        file = case.file(self.root)
        exists = file.is_file()
        if exists:
            file.unlink()
        return exists
