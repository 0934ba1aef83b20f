"""A follow-up to a CLI that was kept warm, against one that resumes in a new process."""

from functools import partial
from statistics import median

from benchmarks.measures.real_clis import check_turn
from benchmarks.report import OURS, Findings, Row, Target
from benchmarks.sampling import count_of, interleave, medians, timed
from tests.live.lab import Lab, answer_of, follow_up
from tests.rig import PROVIDERS

_COLD = "cold resume"
_NOTE = (
    "From `send_agent` on a finished run to the result, against the scripted model. Two servers "
    "take turns, one with `AGENTNAVE_KEEP_WARM_SECONDS` set. A cold resume includes the CLI's "
    "start and exit. The warm session must recall its first turn at the end."
)


class _Session:
    def __init__(self, lab: Lab, **settings: object) -> None:
        self._server = lab.enter_context(lab.serve(**settings))
        self._last = self._server.start(**lab.task("SAY:opening"))
        assert answer_of(self._server.result(self._last)).strip() == "opening"

    def ask(self, message: str) -> str:
        self._last = follow_up(self._server, self._last, message)
        return answer_of(self._server.result(self._last))


def measure(quick: bool) -> Findings:
    rows: list[Row] = []
    gains: dict[str, float] = {}
    for provider in PROVIDERS:
        samples = _samples(provider, 1 if quick else 7)
        times = medians(samples)
        gains[provider] = times[_COLD] / times[OURS]
        title = f"Warm follow-up on {provider}, median of {count_of(samples)}"
        rows.append(Row(title, times | {"gain": _times(gains[provider])}))
    figures = {OURS: median(gains.values())}
    target = Target(f"a {_COLD}'s speed", 1, 5, at_least=True)
    rows.append(Row("Gain from keeping warm, median provider", figures, _times, target))
    return Findings(rows, _NOTE)


def _samples(provider: str, most: int) -> dict[str, list[float]]:
    with Lab(provider) as lab:
        sessions = {_COLD: _Session(lab), OURS: _Session(lab, KEEP_WARM_SECONDS=300)}
        trials = {name: partial(timed, check_turn, s.ask) for name, s in sessions.items()}
        samples = interleave(trials, most, seconds=8)
        recalled = sessions[OURS].ask("RECALL")
        assert recalled.startswith("RECALL:opening|"), recalled
    return samples


def _times(gain: float) -> str:
    return f"{gain:.1f} x"
