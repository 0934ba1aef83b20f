"""The `agentnave-mcp` command. The SDK is slow to import, so only serving loads it."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from agentnave.settings import FLAGS, PREFIX, SettingsError, read_settings
from agentnave.version import VERSION

logger = logging.getLogger("agentnave")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="agentnave-mcp",
        description="An MCP server that runs coding CLIs as subagents. It serves on stdio.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    group = parser.add_argument_group("settings", "docs/settings.md describes each of them.")
    for name in FLAGS:
        flag = f"--{name.lower().replace('_', '-')}"
        group.add_argument(flag, dest=name, metavar="VALUE", help=f"overrides {PREFIX}{name}")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    given = vars(_parser().parse_args(argv))
    logging.basicConfig(level=logging.WARNING, format="agentnave: %(levelname)s: %(message)s")
    environ = dict(os.environ)
    try:
        settings = read_settings(environ, {n: given[n] for n in FLAGS if given[n] is not None})
        for name in settings.unknown_names:
            logger.warning("%s is not a setting, and is ignored.", name)
        from agentnave.serve import serve

        serve(settings, environ)
    except SettingsError as error:
        sys.stderr.write(f"{error}\n")
        return 2
    return 0
