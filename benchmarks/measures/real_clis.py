"""Time added to each real CLI, against the same conversation over a plain subprocess."""

from collections.abc import Callable
from functools import partial
from statistics import median

from benchmarks.bare_cli import run_bare
from benchmarks.report import OURS, Findings, Row, Target, ms
from benchmarks.sampling import count_of, interleave, timed
from tests.live.lab import Lab, answer_of, unique
from tests.rig import PROVIDERS

_BARE = "bare CLI"
_NOTE = (
    "One turn against the scripted model, which answers at once, so a real model would make the "
    "share far smaller. Bare, the same driver talks to a plain subprocess until the turn has ended "
    "and the process has exited. AgentNave's time is start and wait, with `changed_files` in an "
    "empty repository; it signals a CLI that lingers for more than 1 s. The figure is the median "
    "difference within pairs, and the range of the bare times shows the noise."
)


def measure(quick: bool) -> Findings:
    return Findings([_row(provider, 1 if quick else 15) for provider in PROVIDERS], _NOTE)


def _row(provider: str, most: int) -> Row:
    with Lab(provider) as lab, lab.serve() as server:
        runners = {
            OURS: lambda prompt: answer_of(server.run(**lab.task(prompt))),
            _BARE: partial(run_bare, provider, lab.box),
        }
        trials = {name: partial(timed, check_turn, runner) for name, runner in runners.items()}
        # The first launch in a HOME fills the CLI's caches.
        trials[OURS]()
        samples = interleave(trials, most, seconds=22)
    added = median(ours - bare for ours, bare in zip(samples[OURS], samples[_BARE], strict=True))
    bare = median(samples[_BARE])
    spread = f"{ms(bare)} ({ms(min(samples[_BARE]))} to {ms(max(samples[_BARE]))})"
    return Row(
        f"Time added to {provider}, median of {count_of(samples)}",
        {OURS: added, _BARE: spread},
        target=Target(_BARE, bare, 0.05),
    )


def check_turn(answer_to: Callable[[str], str]) -> None:
    word = unique("word")
    answer = answer_to(f"SAY:{word}")
    assert answer.strip() == word, f"expected {word}, not {answer!r}"
