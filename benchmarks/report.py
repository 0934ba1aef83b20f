"""The findings of the measures, as a Markdown table with notes."""

import os
import platform
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from benchmarks import peers
from tests.rig import PINS

OURS = "AgentNave"
RELEASED = "the last release"
_SERVERS = (OURS, *peers.PINS)

Unit = Callable[[float], str]


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if abs(seconds) < 0.1 else 0}f} ms"


def mib(mebibytes: float) -> str:
    return f"{mebibytes:.1f} MiB"


@dataclass(frozen=True)
class Target:
    """AgentNave's figure over `base` must be at most `limit`, or else at least that."""

    base_name: str
    base: float
    limit: float
    at_least: bool = False

    def cells(self, ours: float) -> list[str]:
        bound = self.limit * self.base
        is_met = ours >= bound if self.at_least else ours <= bound
        return [
            f"{ours / self.base:.2f}" if self.base > 0 else "",
            f"{'≥' if self.at_least else '≤'} {self.limit:g} x {self.base_name}",
            _verdict(is_met),
        ]


@dataclass(frozen=True)
class Rule:
    """A target that is no ratio."""

    text: str
    is_met: bool

    def cells(self, ours: object) -> list[str]:
        return ["", self.text, _verdict(self.is_met)]


@dataclass(frozen=True)
class Row:
    title: str
    figures: Mapping[str, float | str]
    """By server. Any other key is a reference, and is shown with its name."""
    unit: Unit = ms
    target: Target | Rule | None = None
    of_release: float | None = None
    """A second target: at most this many times the last release's figure."""

    def cells(self) -> list[str]:
        shown = {
            name: figure if isinstance(figure, str) else self.unit(figure)
            for name, figure in self.figures.items()
        }
        servers = [shown.pop(name, "") for name in _SERVERS]
        references = "; ".join(f"{name} {text}" for name, text in shown.items())
        targets = [self.target] if self.target else []
        if self.of_release:
            targets.append(Target("release", float(self.figures[RELEASED]), self.of_release))
        judged = [target.cells(self.figures[OURS]) for target in targets] or [["", "", ""]]
        return [self.title, *servers, references, *map("; ".join, zip(*judged, strict=True))]


@dataclass
class Findings:
    rows: list[Row] = field(default_factory=list[Row])
    note: str = ""
    """What the figures include."""


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def markdown(findings: Mapping[str, Findings], circumstances: str) -> str:
    head = ["Measure", *_SERVERS, "Reference", "Ratio", "Target", "Verdict"]
    rows = [row.cells() for found in findings.values() for row in found.rows]
    table = map(_table_line, [head, ["---"] * len(head), *rows])
    notes = [f"- `{name}`: {found.note}" for name, found in findings.items()]
    return "\n".join([*table, "", *notes, "", _machine(), _versions(), circumstances])


def _table_line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Hardware: {len(os.sched_getaffinity(0))} cores of "
        f"{model[1] if model else platform.machine()}, {memory:.0f} GiB, "
        f"Linux {platform.release().partition('-')[0]}."
    )


def _versions() -> str:
    node = subprocess.check_output(["node", "--version"], text=True, timeout=30).strip()
    versions = [
        *(f"{name} {version(name)}" for name in ("agentnave", "mcp")),
        f"release {peers.RELEASE}",
        f"Python {platform.python_version()}",
        f"Node {node.removeprefix('v')}",
        *(f"{peer} {re.split('[=@]', pin)[-1]}" for peer, pin in peers.PINS.items()),
        *(f"{provider} {pin.version}" for provider, pin in PINS.items()),
    ]
    return f"Versions: {', '.join(versions)}."
