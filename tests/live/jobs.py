"""A manager's three main jobs, each with a check of its outcome.

A job takes `call(tool, **arguments)`, which gives the tool's reply; a `CuedModel`; the rig's
`Sandbox`, whose work tree it starts afresh; and three providers.
"""

import json
import re

from agentnave.adapters.mcp.prompts import REVIEW_SKILL
from tests.rig.script import WRITTEN
from tests.support.repositories import git
from tests.support.review import answer_with
from tests.support.workspace import registered

PROJECT = {
    ".gitignore": "__pycache__\n",
    "report.py": "def status():\n    with open('status.txt') as f: return f.read().lower()\n",
    "test_report.py": (
        "import tempfile, unittest, report\n"
        "class Report(unittest.TestCase):\n"
        "    def test_status(self):\n"
        "        with tempfile.NamedTemporaryFile():\n"
        f"            self.assertEqual(report.status(), {WRITTEN.upper()!r})\n"
    ),
}
TESTS = "python3 -m unittest -v"
LOOKING = (
    *("ls -la", "git status --short", "git log --oneline", "cat report.py", "git ls-files"),
    *("grep -rn status --include=*.py .", "find . -name '*.py' | sort", "wc -l *.py"),
    *("python3 --version", f"{TESTS} 2>&1 | tail -20", "sed -n 1,5p test_report.py"),
)
FIXING = (
    *("sed -i 's/lower/upper/' report.py", "python3 -m py_compile report.py", TESTS),
    *("git diff --stat", "git diff --check; git diff", "rm -r __pycache__"),
    "git status --porcelain",
)


def start_afresh(box, files):
    """Leaves those files in the work tree, committed, and no others."""
    git(box.work, "clean", "-qfdx")
    git(box.work, "rm", "-qrf", "--ignore-unmatch", ".")
    for name, text in files.items():
        (box.work / name).write_text(text)
    box.commit("Add the project")


def fix(call, model, box, providers):
    start_afresh(box, PROJECT)
    prompt = "test_report.py fails. Find out why and fix it, without changing the test."
    looking, fixing = ([f"RUN:{command}" for command in part] for part in (LOOKING, FIXING))
    answer = "status() lowered the text, and status.txt was missing. The test passes now."
    model.on(
        providers[0], prompt, *looking, f"WRITE:{box.work}/status.txt", *fixing, f"SAY:{answer}"
    )

    result = call(
        "start_agent",
        provider=providers[0],
        cwd=str(box.work),
        access="edit",
        prompt=prompt,
        verify=TESTS,
        wait_timeout_seconds=140,
    )["result"]

    assert (result["status"], result["output"]) == ("succeeded", answer), result
    assert (result["commands"]["total"], result["verification"]["exit_code"]) == (18, 0), result
    assert result["changed_files"] == ["report.py", "status.txt"], result
    assert "upper()" in (box.work / "report.py").read_text()


def review(call, model, box, providers):
    """With the prompt and the schema of the `review` skill."""
    start_afresh(box, {"half.py": "x / 2\n"})
    (box.work / "half.py").write_text("x * 2\n")
    [block] = re.findall(r"```json\n(.*?)```", REVIEW_SKILL, re.DOTALL)
    for blank, value in {"ROOT": str(box.work), "BASE": "HEAD", "PURPOSE": "to halve"}.items():
        block = block.replace(blank, value)
    answers = {provider: answer_with(count) for count, provider in enumerate(providers)}
    for provider, answer in answers.items():
        model.on(provider, "Review the changes", "RUN:git diff HEAD", f"JSON:{json.dumps(answer)}")
    calls = [json.loads(block.replace("PROVIDER", provider)) for provider in providers]

    reply = call("start_agents", **calls[0] | {"tasks": [one["tasks"][0] for one in calls]})
    results = [run["result"] for run in reply["finished"]]

    assert {one["provider"]: one.get("structured_output") for one in results} == answers, results
    for provider in providers:
        last = [request for request in model.requests if request.cli == provider][-1]
        assert "+x * 2" in "".join(last.tool_outputs), f"{provider} never saw the change"
    assert (box.work / "half.py").read_text() == "x * 2\n"


def best_of_three(call, model, box, providers):
    """All three say that they have fixed it, and only the second has."""
    start_afresh(box, PROJECT)
    (box.work / "status.txt").write_text(WRITTEN)
    prompt = "Make test_report.py pass, without changing it."
    for provider, method in zip(providers, ("title", "upper", "strip"), strict=True):
        model.on(provider, prompt, f"RUN:sed -i s/lower/{method}/ report.py", "SAY:Fixed.")
    task = {"cwd": str(box.work), "access": "edit", "prompt": prompt, "verify": TESTS}

    finished = call(
        "start_agents",
        defaults=task | {"isolate": True},
        tasks=[{"provider": provider} for provider in providers],
        wait_timeout_seconds=140,
    )["finished"]
    for run in finished:
        action = "apply" if run["result"]["status"] == "succeeded" else "discard"
        call("resolve_changes", invocation_id=run["invocation_id"], action=action)

    reasons = {
        run["result"]["provider"]: (run["result"]["error"] or {}).get("reason") for run in finished
    }
    expected = "verification_failed", None, "verification_failed"
    assert reasons == dict(zip(providers, expected, strict=True)), finished
    assert (box.work / "report.py").read_text() == PROJECT["report.py"].replace("lower", "upper")
    assert ((box.work / "status.txt").read_text(), registered(box.work)) == (WRITTEN, [])
