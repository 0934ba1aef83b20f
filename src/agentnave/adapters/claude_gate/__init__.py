"""The gate under the name by which the windows of release 0509ce4 call it."""

from agentnave.adapters.gate import answer
from agentnave.domain.access import Access
from agentnave.domain.permissions import Grant


def main(access: str, cwd: str, signals_path: str) -> None:
    answer("claude", Grant(Access(access), cwd), signals_path)
