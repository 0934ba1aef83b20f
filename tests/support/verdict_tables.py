"""The outcomes of the recorded matrix. Run this module to rewrite them in docs/verdicts.md."""

import re
from pathlib import Path

from tests.rig.clis import PROVIDERS
from tests.support.matrix import HTTP_ERRORS, MATRIX, REPLIES
from tests.support.transcripts import load, replay

PAGE = Path(__file__).resolve().parents[2] / "docs" / "verdicts.md"
_TABLE = re.compile(r"^\| The model \|.*\n(?:\|.*\n)+", re.MULTILINE)


def outcomes_of(provider):
    results = (replay(provider, load(provider, case.fixture)).result() for case in MATRIX)
    return {case: case.outcome_of(result) for case, result in zip(MATRIX, results, strict=True)}


def tables_in(page):
    return _TABLE.findall(page)


def recorded_tables():
    outcomes = {provider: outcomes_of(provider) for provider in sorted(PROVIDERS)}
    return [_table(cases, outcomes) for cases in (REPLIES, HTTP_ERRORS)]


def _table(cases, outcomes):
    rows = [("The model", *outcomes), ("---",) * (1 + len(outcomes))]
    for case in cases:
        found = (of_provider[case] for of_provider in outcomes.values())
        rows.append(
            (case.title, *(cell if cell in case.right else f"**{cell}**" for cell in found))
        )
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    tables = iter(recorded_tables())
    PAGE.write_text(_TABLE.sub(lambda _: next(tables), PAGE.read_text()))
