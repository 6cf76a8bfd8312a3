"""A command from its flags, and from the file that its --config names."""

import argparse
from dataclasses import MISSING, fields
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

import tyro
from pydantic import ValidationError

from rlsys.console import printable
from rlsys.envs.errors import RlsysError
from rlsys.settings import Resources, in_one_line, read_toml, validated


def from_flags(name: str, command: Any, flags: list[str]) -> Any:
    default = _configured(name, command, flags)
    parse = partial(tyro.cli, command, prog=f"rlsys {name}", default=default)
    try:
        # Tyro repeats what it cannot place, which may be a file's name that a shell filled in.
        if (shown := list(map(printable, flags))) != flags:
            parse(args=shown)
        return parse(args=flags)
    except ValidationError as fault:
        raise RlsysError(in_one_line(fault)) from fault


def _configured(name: str, command: Any, flags: list[str]) -> Any:
    """The defaults for a command's flags, which are the settings in its --config."""
    hints = get_type_hints(command)
    if "config" not in hints or "settings" not in hints:
        return tyro.MISSING_NONPROP
    reader = argparse.ArgumentParser(f"rlsys {name}", add_help=False, allow_abbrev=False)
    reader.add_argument("--config", type=Path)
    path = reader.parse_known_args(flags)[0].config
    values = read_toml(path) if path else {}
    defaults = {field.name: tyro.MISSING for field in fields(command) if field.default is MISSING}
    if "resources" in hints:
        resources = {key: values.pop(key) for key in Resources.model_fields if key in values}
        defaults["resources"] = validated(Resources, resources, path)
    return command(**defaults | {"settings": validated(hints["settings"], values, path)})
