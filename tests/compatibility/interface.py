"""Describes the public interface of the installed AgentNave as JSON, from the outside."""

import dataclasses
import enum
import inspect
import re
import subprocess
import typing

import agentnave
import agentnave.testing
from tests.support.server import COMMAND
from tests.support.standin import standin_env
from tests.support.standin_server import StandinServer

# `Agent` inherits more than docs/python-api.md makes public.
_AGENT_METHODS = ("ask", "fail", "reply", "use_tool")
_NAMED_SETTINGS = ("BIN_CLAUDE", "ARGS_CLAUDE", "GUIDANCE_CLAUDE", "ACP_OWN", "REMOTE_FAR")


def describe(folder):
    """`folder` is an empty directory to work in."""
    with StandinServer(folder) as server:
        default = _tools(server)
        templates = server.request("resources/templates/list")["resourceTemplates"]
        providers = _providers(server)
    opted_in = {"TOOLSETS": "team,terminal", "STATE_DIR": folder / "state", "REMOTE_FAR": "absent"}
    with StandinServer(folder, env={"TMPDIR": folder}, **opted_in) as server:
        everything = _tools(server)
    usage = _printed(standin_env(folder), "--help")
    hosts = re.search(r"for one of ((?:\S+, )+\S+)", re.sub(r"(?<=\w-) ", "", _one_line(usage)))
    return {
        "tools": {"default": default, "everything": everything},
        "resources": {entry["uriTemplate"]: entry.get("mimeType") for entry in templates},
        "settings": _settings(folder),
        "flags": {
            flag: "takes a value" if value else "takes no value"
            for flag, value in re.findall(r"^  (?:-\w, )?(--[\w-]+)( [A-Z{])?", usage, re.M)
        },
        "hosts": dict.fromkeys(hosts[1].split(", "), True),
        "providers": providers,
        "python": _python_names(),
    }


def _one_line(text):
    return " ".join(text.split())


def _printed(env, *flags):
    return subprocess.run([*COMMAND, *flags], env=env, capture_output=True, text=True).stdout


def _tools(server):
    return {
        tool["name"]: {"input": tool["inputSchema"], "output": tool["outputSchema"]}
        for tool in server.request("tools/list")["tools"]
    }


def _providers(server):
    described = {}
    for row in server.call("list_providers")["providers"]:
        [provider] = server.call("list_providers", provider=row["name"])["providers"]
        levels = dict.fromkeys(provider["access"], True)
        described[row["name"]] = {"options": provider["options"], "access": levels}
    return described


def _settings(folder):
    """Each setting's default as `--check` shows it, and one member of each family of settings."""
    env = standin_env(folder, **dict.fromkeys(_NAMED_SETTINGS[1:], folder / "absent"))
    section = _printed(env, "--check").partition("\nSettings")[2]
    shown = dict(re.findall(r"^  ([A-Z_]+) +(.*)$", section, re.M))
    families = tuple(f"{name.partition('_')[0]}_" for name in _NAMED_SETTINGS)
    return {name: "read" if name.startswith(families) else text for name, text in shown.items()}


def _python_names():
    names = {name: _described(getattr(agentnave, name)) for name in agentnave.__all__}
    methods = {name: _function(getattr(agentnave.testing.Agent, name)) for name in _AGENT_METHODS}
    testing = {"open": _function(agentnave.testing.open), "Agent": {"methods": methods}}
    return names | {f"testing.{name}": testing[name] for name in testing}


def _described(thing):
    if not inspect.isclass(thing):
        return _function(thing)
    if issubclass(thing, enum.Enum):
        members = {member.name: member.value for member in thing}
        return {"members": members, "is_text": issubclass(thing, str)}
    if issubclass(thing, BaseException):
        bases = [base for base in thing.__mro__[1:] if _is_public(base)]
        return {"bases": dict.fromkeys((base.__name__ for base in bases), True)}
    public = {name: member for name, member in inspect.getmembers(thing) if name[0] != "_"}
    described = {
        "methods": {name: _function(m) for name, m in public.items() if inspect.isfunction(m)},
        "properties": {name: True for name, m in public.items() if isinstance(m, property)},
    }
    if dataclasses.is_dataclass(thing):
        described |= _function(thing) | {"fields": _fields(thing)}
    return described


def _is_public(kind):
    return kind.__module__ == "builtins" or kind.__name__ in agentnave.__all__


def _fields(kind):
    """Each field, with what a caller reaches through it if its type has no public name."""
    hints, fields = typing.get_type_hints(kind), {}
    for field in dataclasses.fields(kind):
        fields[field.name] = reached = {}
        for inner in typing.get_args(hints[field.name]) or [hints[field.name]]:
            if not inspect.isclass(inner) or _is_public(inner):
                continue
            if dataclasses.is_dataclass(inner):
                reached |= _fields(inner)
            elif issubclass(inner, enum.Enum):
                reached |= {member.value: {} for member in inner}
    return fields


def _function(function):
    parameters = [
        {"name": parameter.name, "kind": parameter.kind.name, "default": _default(parameter)}
        for parameter in inspect.signature(function).parameters.values()
    ]
    return {"parameters": parameters, "is_async": inspect.iscoroutinefunction(function)}


def _default(parameter):
    """None for a parameter that has no default."""
    value = parameter.default
    if value is parameter.empty:
        return None
    if isinstance(value, enum.Enum):
        value = value.value
    # Any other object may print its address, or the whole environment.
    return repr(value) if isinstance(value, str | int | float | tuple | None) else "an object"
