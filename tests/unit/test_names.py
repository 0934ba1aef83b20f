"""A type's name has one meaning in the whole package."""

import ast
from collections import defaultdict
from pathlib import Path

import agentnave


def test_no_two_types_share_a_name():
    homes = defaultdict(list)
    for path in Path(agentnave.__file__).parent.rglob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(path.name)

    assert "Invocation" in homes
    assert {name: paths for name, paths in homes.items() if paths[1:]} == {}
