"""The `agentnave-mcp` command. The MCP SDK is slow to import, so it is loaded only to serve."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from agentnave.adapters.hosts.table import HOSTS
from agentnave.commands.log import start_log
from agentnave.commands.streams import open_closed_streams, print_out
from agentnave.settings import (
    FLAGS,
    LISTS,
    PREFIX,
    SettingsError,
    read_settings,
    warn_of_unknown_names,
)
from agentnave.version import VERSION


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="agentnave-mcp",
        description="An MCP server that runs coding CLIs as subagents. It serves on stdio.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--check",
        action="store_true",
        help="show the CLIs and settings; try clean-up and the sandbox; fail if no CLI is usable",
    )
    instead.add_argument(
        "--check-provider",
        type=str.lower,
        metavar="NAME",
        help="try that provider on your own account, which spends tokens; it asks first",
    )
    instead.add_argument(
        "--print-config",
        choices=HOSTS,
        type=str.lower,
        metavar="HOST",
        help=f"print a registration to paste, for one of {', '.join(HOSTS)}",
    )
    instead.add_argument(
        "--dashboard",
        type=_port,
        metavar="PORT",
        help="serve a page with the journal's runs on that loopback port; 0 picks a free one",
    )
    group = parser.add_argument_group("settings", "docs/settings.md describes each of them.")
    for name in FLAGS:
        flag = f"--{name.lower().replace('_', '-')}"
        group.add_argument(
            flag, dest=name, action="append", metavar="VALUE", help=f"overrides {PREFIX}{name}"
        )
    return parser


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 6 and int(text) <= 65535):
        raise argparse.ArgumentTypeError("give a port from 0 to 65535")
    return int(text)


def main(argv: Sequence[str] | None = None) -> int:
    open_closed_streams()
    try:
        given = vars(_parser().parse_args(argv))
    except SystemExit:
        print_out("")  # argparse leaves the text of --help and --version unflushed.
        raise
    start_log(os.environ)
    environ = dict(os.environ)
    flags = {
        name: ",".join(given[name]) if name in LISTS else given[name][-1]
        for name in FLAGS
        if given[name]
    }
    try:
        settings = read_settings(environ, flags)
        warn_of_unknown_names(settings)
        if given["check"]:
            from agentnave.commands.check import check

            report = check(settings, environ)
            print_out(report.text)
            return 0 if report.passed else 1
        if (provider := given["check_provider"]) is not None:
            from agentnave.commands.check_provider import check_provider

            return check_provider(provider, settings, environ)
        if host := given["print_config"]:
            from agentnave.commands.print_config import print_config

            print_config(host, settings, environ, flags)
            return 0
        if (port := given["dashboard"]) is not None:
            from agentnave.commands.dashboard import serve_dashboard

            serve_dashboard(port, settings, environ)
            return 0
        from agentnave.commands.start_up import start_serving

        start_serving(settings, environ)
    except SettingsError as error:
        sys.stderr.write(f"{error}\n")
        return 2
    except KeyboardInterrupt:
        sys.stderr.write("\nInterrupted.\n")
        return 128 + signal.SIGINT
    return 0
