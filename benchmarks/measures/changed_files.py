"""What `changed_files` and the diff cost in a large repository."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.contenders import AgentNave, AgentPrism, enter
from benchmarks.report import OURS, Findings, Row, Target
from benchmarks.sampling import PAUSE_SECONDS, interleave, medians, timed
from benchmarks.stage import Order, Stage

_STATUS = "one `git status`"
_SAMPLES = 15


def measure(quick: bool) -> Findings:
    sizes, samples = ([2000], 2) if quick else ([30_000, 50_000], _SAMPLES)
    note = (
        f"Median of up to {samples}: a run that writes one file, less the same run "
        "outside Git. AgentNave looks before and after the turn, and makes the diff; a real CLI "
        "boots during the first look, but the stand-in does not hide it. agentprism looks only "
        "afterwards, so it also lists what was changed before the run."
    )
    return Findings([_row(files, samples) for files in sizes], note)


def _row(files: int, most: int) -> Row:
    with Stage() as stage:
        repository = stage.repository(files)
        # Files that were given an old mtime this very moment are compared the slow way.
        time.sleep(2)
        ours, prism = enter(stage, AgentNave), enter(stage, AgentPrism)

        def run_ours(cwd: Path) -> None:
            result = ours.run_in_one_call(Order("edit"), cwd)
            expected = ["edited.txt"] if cwd == repository else None
            assert result.get("changed_files") == expected, result
            assert not expected or result["diff_stat"]["insertions"], result

        def run_prism(cwd: Path) -> None:
            prism.run(Order("edit"), cwd)

        trials = {
            OURS: partial(_extra, run_ours, repository, stage.work),
            prism.name: partial(_extra, run_prism, repository, stage.work),
            _STATUS: partial(timed, stage.git, repository, "status", "--porcelain"),
        }
        samples = interleave(trials, most, seconds=30)
        prism.tidy()
    times = medians(samples)
    target = Target(_STATUS, times[_STATUS], 4)
    return Row(f"`changed_files` and the diff, among {files:,} files", times, target=target)


def _extra(run: Callable[[Path], None], repository: Path, plain: Path) -> float:
    inside = timed(run, repository)
    time.sleep(PAUSE_SECONDS)
    return inside - timed(run, plain)
