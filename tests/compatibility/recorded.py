"""Where each release's files are kept, and how they are read and written."""

import json
from pathlib import Path

RELEASES = Path(__file__).with_name("releases")
ROOT = "@ROOT@"
"""Stands for the temporary folder in which the files were made."""


def load(path, root=ROOT):
    return json.loads(path.read_text(encoding="utf-8").replace(ROOT, str(root)))


def save(path, document, root=ROOT):
    text = json.dumps(document, indent=1, ensure_ascii=False)
    path.write_text(text.replace(str(root), ROOT) + "\n", encoding="utf-8")
