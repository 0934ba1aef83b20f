"""Runs the real server with its slow imports held back, until the test lets them go."""

import sys
import uuid

SLOW = ("mcp", "mcp_types", "pydantic", "dependency_injector")

_SERVER = """
import os, sys, time

class Gate:
    def find_spec(self, name, *_):
        while name in sys.argv[2:] and not os.path.exists(sys.argv[1]):
            time.sleep(0.02)

sys.meta_path.insert(0, Gate())
from agentnave.main import main
sys.exit(main([]))
"""


class Gate:
    def __init__(self, folder):
        self._file = folder / f"open-{uuid.uuid4().hex}"

    def command(self, held=SLOW):
        return [sys.executable, "-c", _SERVER, str(self._file), *held]

    def open(self):
        self._file.touch()
