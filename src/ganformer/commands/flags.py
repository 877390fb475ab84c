"""A command's flags, made from its signature and from the options class of the function that it calls."""

import inspect
from argparse import SUPPRESS
from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from docstring_parser import parse as parse_docstring
from jsonargparse import ArgumentParser

from ganformer.commands.options import spelled_out
from ganformer.errors import require


def parse_flags(name: str, command: Callable[..., None], words: list[str]) -> dict[str, Any]:
    """The command's arguments. Parameters before the `*` are positional, and each field of a dataclass is a flag."""
    summary = (inspect.getdoc(command) or "").split("\n\nArgs:")[0]
    parser = ArgumentParser(prog=f"ganformer {name}", description=summary, exit_on_error=False)
    parser.add_argument("-c", "--config", action="config", help="A YAML file of these options, or a preset.")
    parser.add_argument("--task", help=SUPPRESS)  # In a preset, it tells `fit` that the preset is not for it.
    switches = _add(parser, command)
    return _arguments(command, vars(parser.instantiate(parser.parse_args(spelled_out(words, switches=switches)))))


def _add(parser: ArgumentParser, function: Any) -> set[str]:
    """Returns the flags of booleans, which need no value."""
    hints, switches = get_type_hints(function), set()
    described = {entry.arg_name: entry.description for entry in parse_docstring(inspect.getdoc(function) or "").params}
    for key, parameter in inspect.signature(function).parameters.items():
        hint, required = hints[key], parameter.default is parameter.empty
        if is_dataclass(hint):
            switches |= _add(parser, hint)
            continue
        meaning = (described[key] or "").replace("%", "%%")
        if parameter.kind is not parameter.KEYWORD_ONLY and not is_dataclass(function):
            parser.add_argument(key, type=hint, help=meaning)
        elif get_origin(hint) is Sequence:  # Typed as several words, not as YAML.
            parser.add_argument(f"--{key}", nargs="+", default=[], required=required, help=meaning)
        elif required:
            parser.add_argument(f"--{key}", type=_typeable(hint), required=True, help=meaning)
        else:
            parser.add_argument(f"--{key}", type=_typeable(hint), default=parameter.default, help=meaning)
        if hint is bool:
            switches.add(f"--{key}")
    return switches


def _typeable(hint: Any) -> Any:
    """Where Python may give a name or an object, a command line gives the name."""
    return str | None if get_origin(hint) not in (dict, tuple) and str in get_args(hint) else hint


def _arguments(function: Any, values: dict[str, Any]) -> dict[str, Any]:
    hints, arguments = get_type_hints(function), {}
    for key, parameter in inspect.signature(function).parameters.items():
        if is_dataclass(hints[key]):
            arguments[key] = hints[key](**_arguments(hints[key], values))
            continue
        require(values[key] is not None or parameter.default is None, f"{key} is empty; give it a value")
        value = values[key]
        if get_origin(hints[key]) is Sequence:  # A config may give one word alone, and YAML reads some as numbers.
            value = [str(word) for word in (value if isinstance(value, list) else [value])]
        arguments[key] = value.expanduser() if isinstance(value, Path) else value
    return arguments
