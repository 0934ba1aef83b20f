"""Fills a rig home with Codex's configuration, as its user would."""

import json

from tests.live.codex_client import app_server

ALLOW_MARK = 'prefix_rule(pattern=["mark"], decision="allow")\n'


def configure(box, keys="", tables="", replacing=("", "")):
    path = box.home / ".codex/config.toml"
    path.write_text(f"{keys}\n{path.read_text().replace(*replacing)}\n{tables}\n")


def trust_folder(box):
    configure(box, tables=f'[projects."{box.work}"]\ntrust_level = "trusted"')


def add_rules(box, rules):
    (box.home / ".codex/rules").mkdir()
    (box.home / ".codex/rules/default.rules").write_text(rules)


def add_hooks(box, folder=None, **commands):
    """One hook for each event named, in HOME or in `folder`. Codex runs only those it trusts."""
    hooks = {
        event: [{"hooks": [{"type": "command", "command": command}]}]
        for event, command in commands.items()
    }
    path = (folder or box.home) / ".codex/hooks.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"hooks": hooks}))
    for hook in _listed_hooks(box):
        if hook["sourcePath"] == str(path):
            state = f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"'
            configure(box, tables=state)


def _listed_hooks(box):
    with app_server(box) as codex:
        return codex.call("hooks/list", cwds=[str(box.work)])["data"][0]["hooks"]


def break_sandbox(box, error):
    """Replaces bwrap with one that fails as it does on a machine that restricts namespaces."""
    (box.bin / "bwrap").unlink(missing_ok=True)
    (box.bin / "bwrap").write_text(
        '#!/bin/sh\n[ "$1" = --help ] && exec echo --argv0 --perms --as-pid-1 --ro-bind-fd\n'
        f'echo "bwrap: {error}" >&2\nexit 1\n'
    )
    (box.bin / "bwrap").chmod(0o755)
