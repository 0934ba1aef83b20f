"""`python -m benchmarks [MEASURE ...] [--quick]`: the table goes to stdout, progress to stderr."""

import argparse
import compileall
import os
import sys
import sysconfig
import time
import traceback
from importlib import import_module
from pathlib import Path

import agentnave
from benchmarks.measures import NAMES, WITH_REAL_CLIS
from benchmarks.peers import install_peers, install_release
from benchmarks.report import Findings, markdown
from tests.rig.clis import is_installed
from tests.rig.install import install_clis
from tests.rig.isolation import exec_isolated, require_isolation


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Measure AgentNave beside three rival servers. Linux only.",
    )
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(NAMES))
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := [name for name in given.measures if name not in NAMES]:
        parser.error(f"no such measure: {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    if sys.platform != "linux" or sys.flags.optimize:
        parser.error("this needs Linux, and Python without -O, which would drop the checks")
    given.measures = list(dict.fromkeys(given.measures or NAMES))
    return given


def prepare(names: list[str]) -> None:
    """All that needs the network, and the bytecode without which a start takes twice as long."""
    install_peers()
    install_release()
    if set(names) & set(WITH_REAL_CLIS) and not is_installed():
        install_clis()
    for folder in (Path(agentnave.__file__).parent, sysconfig.get_path("purelib")):
        compileall.compile_dir(folder, quiet=2)


def measure_all(names: list[str], quick: bool) -> int:
    require_isolation()
    load, began = os.getloadavg()[0], time.monotonic()
    findings: dict[str, Findings] = {}
    for name in names:
        print(f"{time.monotonic() - began:4.0f} s  {name}", file=sys.stderr)
        try:
            findings[name] = import_module(f"benchmarks.measures.{name}").measure(quick)
        except Exception as error:
            traceback.print_exc()
            findings[name] = Findings(note=f"**failed**: {error!r:.300}")
    circumstances = (
        f"{'This quick run, too small to quote,' if quick else 'This run'} took "
        f"{time.monotonic() - began:.0f} s; the load average before it was {load:.1f}."
    )
    print(markdown(findings, circumstances), flush=True)
    return 0 if all(found.rows for found in findings.values()) else 1


if __name__ == "__main__":
    arguments = parse_arguments()
    if arguments.isolated:
        sys.exit(measure_all(arguments.measures, arguments.quick))
    prepare(arguments.measures)
    exec_isolated([sys.executable, "-m", "benchmarks", "--isolated", *sys.argv[1:]])
