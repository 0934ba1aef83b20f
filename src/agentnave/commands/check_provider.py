"""`agentnave-mcp --check-provider`: runs the provider contract on the user's own CLI and account.

The report goes to stdout, and is masked so that it can be shared. All else goes to stderr.
"""

import os
import platform
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import anyio

from agentnave.api import Client
from agentnave.api_values import ProviderInfo
from agentnave.commands.provider_contract import Check, Finding, ProviderContract, Verdict
from agentnave.commands.streams import print_out
from agentnave.container import Container, running
from agentnave.domain.access import Access
from agentnave.domain.errors import RequestError
from agentnave.domain.policy import Policy
from agentnave.domain.text import one_line, visible
from agentnave.settings import PREFIX, Settings, SettingsError
from agentnave.version import VERSION

_NOTICE = """\
This starts about 15 short runs of {name}, on your own account and its default model.
It spends tokens, and leaves those sessions in the CLI's history. The runs work in a
temporary folder, under your settings for that CLI.
Type yes to go on: """
_LINE_CHARS = 400
# A provider's error may name the account, by its address, its id or a link that is made for it.
_PERSONAL = {
    "<query>": re.compile(r"(?<=[\w/]\?)[\w.-]+=[^\s\"']*"),
    "<email>": re.compile(r"[\w.+-]{1,64}(?:@|%40)[\w-]{1,63}(?:\.[\w-]{1,63})+"),
    "<id>": re.compile(
        r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{9,}|(?:org-|proj_)\w{12,})\b"
        r"|(?<=\bprojects/)[\w-]+"
    ),
}


def check_provider(name: str, settings: Settings, environ: Mapping[str, str]) -> int:
    """The exit code: 0 if no check failed. Raises `SettingsError` if a guard forbids the runs."""
    # Nothing is kept or pruned, and no prefix of the operator's answers in the check's place.
    bare = replace(
        settings, state_dir=None, toolsets=frozenset(), allow_commands=(), keep_warm_seconds=0
    )
    container = Container(settings=bare, environ=environ)
    try:
        container.policy().check_provider(name)
        container.policy().check_depth(container.depth()())
    except RequestError as error:
        raise SettingsError(f"--check-provider: {error}") from None
    _tell(_NOTICE.format(name=name))
    if sys.stdin.readline().strip().lower() != "yes":
        _tell("Nothing was run.\n")
        return 1
    with _new_folder(settings) as folder:
        root = Path(folder).resolve()
        info, findings = anyio.run(_run_checks, container, name, root)

    def shown(text: str) -> str:
        """Masked before it is cut, or half of a secret or a path could be left."""
        masked = container.redactor().mask_suspected(text)
        line = one_line(anonymous(masked, str(root), environ.get("HOME", "")), _LINE_CHARS)
        return visible(line)

    print_out("".join(f"{line}\n" for line in _report(info, findings, shown)))
    verdicts = {finding.verdict for _, finding in findings}
    return 0 if Verdict.PASSED in verdicts and Verdict.FAILED not in verdicts else 1


def anonymous(text: str, folder: str, home: str) -> str:
    text = text.replace(folder, "<folder>")
    for mask, pattern in _PERSONAL.items():
        text = pattern.sub(mask, text)
    if home := home.rstrip("/"):
        text = re.sub(rf"{re.escape(home)}(?![\w-])", "~", text)
        # CLIs name their folders after a path, as in -home-kim-work, and a cut may halve a path.
        text = re.sub(rf"(?<=[/-]){re.escape(Path(home).name)}\b", "<user>", text)
    return text


def _tell(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()


def _new_folder(settings: Settings) -> tempfile.TemporaryDirectory[str]:
    # A root may be meant for a remote. If none is here, the error names the first.
    roots = [os.path.expanduser(root) for root in settings.allowed_roots]
    parent = next(filter(os.path.isdir, roots), roots[0]) if roots else None
    try:
        return tempfile.TemporaryDirectory(prefix="provider-check-", dir=parent)
    except OSError as error:
        raise SettingsError(f"--check-provider cannot make its folder: {error}") from None


async def _run_checks(
    container: Container, name: str, root: Path
) -> tuple[ProviderInfo, list[tuple[Check, Finding]]]:
    findings: list[tuple[Check, Finding]] = []
    async with running(container):
        client = Client(container)
        [info] = await client.providers(name)
        checks = ProviderContract(client, name, root).checks()
        for number, check in enumerate(checks, start=1):
            if findings and findings[0][1].verdict is Verdict.FAILED:
                finding = Finding(Verdict.SKIPPED, "The first check failed.")
            else:
                _tell(f"{number}/{len(checks)} {check.level}: {check.name}\n")
                finding = await _carry_out(check, info, container.policy())
            findings.append((check, finding))
    return info, findings


async def _carry_out(check: Check, info: ProviderInfo, policy: Policy) -> Finding:
    if check.level not in info.access:
        return Finding(Verdict.SKIPPED, f"The provider or {PREFIX}MAX_ACCESS rules the level out.")
    if check.level is Access.ASK and policy.person_approves:
        return Finding(Verdict.SKIPPED, f"With {PREFIX}APPROVER=user, only a person can allow.")
    try:
        return await check.carry_out(check.level)
    except RequestError as error:
        return Finding(Verdict.FAILED, f"It was refused: {error}")


def _report(
    info: ProviderInfo, findings: list[tuple[Check, Finding]], shown: Callable[[str], str]
) -> Iterator[str]:
    yield f"AgentNave {VERSION} on {platform.system()} {platform.machine()}"
    version = shown(info.version or "of unknown version")
    yield f"{info.name} {version} (tested with {info.tested_version or 'none'})"
    yield from (f"problem: {shown(warning)}" for warning in info.warnings)
    yield ""
    for check, finding in findings:
        yield f"{finding.verdict:<9} {check.level:<10} {check.name}"
        yield from (f"{'':<9} {shown(fact)}" for fact in _facts(finding) if fact)
    counts = Counter(finding.verdict for _, finding in findings)
    yield ""
    yield ", ".join(f"{counts[verdict]} {verdict.lower()}" for verdict in Verdict) + "."


def _facts(finding: Finding) -> Iterator[str]:
    yield finding.note
    if (result := finding.result) is None:
        return
    yield f"status: {result.status}; model: {result.model or 'unknown'}"
    if error := result.error:
        yield f"error: {error.reason or error.code}: {error.message}"
        yield f"hint: {error.hint}"
        yield f"stderr: {error.details}" if error.details else ""
    yield f"output: {result.output}" if result.output else ""
    yield from (f"warning: {warning}" for warning in result.warnings)
