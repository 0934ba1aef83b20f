"""Rewriting one text file, for `replace_in_file`."""

from collections.abc import Callable
from typing import Protocol


class FileEditor(Protocol):
    async def rewrite(self, root: str, path: str, change: Callable[[str], str]) -> str:
        """Replace the text of a file under `root` in one step, and return its path from there.

        The encoding and mode are kept, and `change` sees the line ends as they are. Raises
        `RequestError`, and changes nothing, if the file is outside `root` or is not text.
        """
        ...
