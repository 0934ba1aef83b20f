"""Tries another version of each CLI, and reports how it differs from the pinned one.

`check` installs the version, which needs the network. It then starts two processes in the rig's
namespace: the live suite, and this module, which plays the recorder's scenarios and saves nothing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import anyio

from tests.live.lab import Lab
from tests.rig.clis import PINS, PROVIDERS, chosen_version
from tests.rig.install import install_clis, install_version
from tests.rig.recorder import Studio
from tests.rig.scenarios import SCENARIOS
from tests.support.matrix import MATRIX
from tests.support.transcripts import load, recorded_runs

_PROJECT = Path(__file__).resolve().parents[2]
# The fields in which the CLIs name a kind of message, or the way in which something ended.
_LABEL_FIELDS = {
    *("type", "subtype", "method", "sessionUpdate", "status"),
    *("stopReason", "stop_reason", "terminal_reason", "codexErrorInfo", "errorName"),
}
# A fixture keeps only the start of a long list.
_LIST_ITEMS = 3


def labels_in(value):
    """Each `field=label` in a CLI's message, at any depth."""
    if isinstance(value, list):
        for item in value[:_LIST_ITEMS]:
            yield from labels_in(item)
    elif isinstance(value, dict):
        for field, item in value.items():
            if field in _LABEL_FIELDS and isinstance(item, str):
                yield f"{field}={item[:60]}"
            yield from labels_in(item)


def _labels_of(steps):
    return {label for step in steps for label in labels_in(step.get("stdout"))}


def differences(provider, runs):
    """`runs` has the `steps` and the `result` of each scenario, or else its `problem`."""
    fixtures = {name: load(owner, name) for owner, name in recorded_runs() if owner == provider}
    found = [f"scenario {name}: {run['problem']}" for name, run in runs.items() if "problem" in run]
    for case in MATRIX:
        if result := runs.get(case.fixture, {}).get("result"):
            before, now = map(case.outcome_of, (fixtures[case.fixture]["expected"], result))
            if now != before:
                found.append(f"matrix cell {case.name}: {before} -> {now}")
    known = _labels_of(step for fixture in fixtures.values() for step in fixture["steps"])
    seen = _labels_of(step for run in runs.values() for step in run.get("steps", ()))
    return found + [f"in no fixture: {label}" for label in sorted(seen - known)]


def failures_in(junit_xml):
    """The failed tests of a pytest report. A suite that ran no test has shown nothing."""
    cases = list(ElementTree.fromstring(junit_xml).iter("testcase"))
    if all(case.find("skipped") is not None for case in cases):
        return ["the live suite ran no test"]
    return [
        f"test fails: {case.get('classname')}::{case.get('name')}"
        for case in cases
        if case.find("failure") is not None or case.find("error") is not None
    ]


async def _play_scenarios(provider):
    runs = {}
    for name, (perform, _, needs, setup) in SCENARIOS.items():
        with Lab(provider, **setup) as lab:
            if needs(lab):
                async with Studio(lab) as studio:
                    try:
                        await perform(studio)
                        runs[name] = {"steps": studio.take.steps, "result": studio.take.result()}
                    except (AssertionError, TimeoutError) as problem:
                        runs[name] = {"problem": f"did not finish ({problem!r})"}
    return runs


def _drift_of(provider, version, folder):
    report, runs = folder / f"{provider}.xml", folder / f"{provider}.json"
    environment = os.environ | {"RIG_VERSION": version, "RIG_VERSION_OF": provider}

    def rig(*arguments):
        command = [sys.executable, "-m", "tests.rig", *map(str, arguments)]
        with (folder / f"{provider}.log").open("a") as log:
            options = {"cwd": _PROJECT, "env": environment, "stdout": log, "stderr": log}
            return subprocess.run(command, **options).returncode

    workers = "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"
    code = rig("test", "-q", "-k", provider, *workers, f"--junit-xml={report}")
    found = failures_in(report.read_text()) if report.exists() else []
    if code and not found:
        found.append(f"the live suite stopped with exit code {code}")
    if code := rig("run", sys.executable, "-m", __name__, provider, runs):
        return [*found, f"the scenarios stopped with exit code {code}"]
    return found + differences(provider, json.loads(runs.read_text()))


def _options(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.rig drift")
    parser.add_argument("providers", nargs="*", metavar="PROVIDER", help=", ".join(PROVIDERS))
    parser.add_argument("--version", default="newest", help="newest, oldest, pinned or a number")
    options = parser.parse_intermixed_args(arguments)
    try:
        version = chosen_version(options.version)
    except ValueError as problem:
        parser.error(str(problem))
    if unknown := set(options.providers) - set(PROVIDERS):
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(PROVIDERS)}")
    if version[0].isdigit() and len(options.providers) != 1:
        parser.error(f"name the one provider that has a version {version}")
    return options.providers or PROVIDERS, version


def check(arguments):
    """Prints a report for each provider, and returns whether any has drifted."""
    providers, version = _options(arguments)
    install_clis()
    folder = Path(tempfile.mkdtemp(prefix="agentnave-drift-"))
    print(f"Logs go to {folder}", flush=True)
    has_drifted = False
    for provider in providers:
        try:
            tried = install_version(provider, version).package_version
        except subprocess.CalledProcessError:
            tried, found = version, ["npm could not install it"]
        else:
            found = _drift_of(provider, version, folder)
        summary = "drifted" if found else "no drift"
        heading = f"{provider}: pinned {PINS[provider].package_version}, tried {tried}: {summary}"
        print(heading, *found, sep="\n  ", flush=True)
        has_drifted |= bool(found)
    return has_drifted


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(anyio.run(_play_scenarios, sys.argv[1])))
