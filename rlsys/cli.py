"""The `rlsys` command. Results go to standard output; progress and logs to standard error."""

import argparse
import gc
import os
import signal
import sys
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any, get_type_hints

import torch
import tyro
from pydantic import ValidationError
from tyro.conf import Positional

from rlsys.console import log, show_logs
from rlsys.custom import commands as custom
from rlsys.envs.errors import RlsysError
from rlsys.parser import commands as parser
from rlsys.qa import commands as qa
from rlsys.system.settings import Resources, in_one_line, read_toml, validated


@dataclass(frozen=True)
class Sweep:
    """Run folds, ablations or values of λ as Ray Tune trials. The same --out resumes a sweep."""

    config: Positional[Path]
    """A sweep's TOML file, such as those in tune_configs/."""
    out: Path
    data: Path | None = None
    """The questions or the treebank, in place of those that the file names."""
    grammar: Path | None = None
    """For a parser's sweep, in place of the one that the file names, or of learning one."""
    address: str | None = None
    """A Ray cluster: `auto` on one of its nodes, or its head's HOST:PORT."""
    storage: str | None = None
    """An object store's URI, such as s3://bucket/sweep, for nodes that do not all see --out."""

    def run(self) -> None:
        from rlsys.sweeps import read_sweep, run_sweep
        from rlsys.system.report import as_text
        from rlsys.system.tuning import Site

        plan, site = read_sweep(self.config), Site(address=self.address, storage=self.storage)
        print(as_text(run_sweep(plan, self.out, self.data, self.grammar, site)))


@dataclass(frozen=True)
class Report:
    """Write report.html into a run or sweep: learning curves, results and frontiers."""

    folder: Positional[Path]

    def run(self) -> None:
        from rlsys.sweeps import write_report

        print(write_report(self.folder))


_COMMANDS: dict[str, Any] = {
    "qa train": qa.Train,
    "qa evaluate": qa.Evaluate,
    "qa predict": qa.Predict,
    "qa ask": qa.Ask,
    "parser grammar": parser.Grammar,
    "parser train": parser.Train,
    "parser parse": parser.Parse,
    "parser evaluate": parser.Evaluate,
    "parser pick": parser.Pick,
    "custom train": custom.Train,
    "sweep": Sweep,
    "report": Report,
}


def _parse(arguments: list[str]) -> Any:
    for name, command in _COMMANDS.items():
        words = name.split()
        if arguments[: len(words)] == words:
            flags = arguments[len(words) :]
            default = _configured(name, command, flags)
            try:
                return tyro.cli(command, prog=f"rlsys {name}", args=flags, default=default)
            except ValidationError as fault:
                raise RlsysError(in_one_line(fault)) from fault
    asked = not arguments or arguments[-1] in ("-h", "--help")
    listing = "".join(f"\n  {name:16} {command.__doc__}" for name, command in _COMMANDS.items())
    print(f"usage: rlsys COMMAND [--help]\n{listing}", file=sys.stdout if asked else sys.stderr)
    sys.exit(0 if asked else 2)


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


def main(arguments: list[str] | None = None) -> int:
    show_logs()
    try:
        _parse(sys.argv[1:] if arguments is None else arguments).run()
        sys.stdout.flush()
    except RlsysError as fault:
        print(f"error: {fault}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        log.info("interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader has had enough; without this, Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0


def launch() -> None:
    """The entry point, with the settings that are only ours to make in a process of our own."""
    # The networks are too small for a second thread to pay, and other cores are for actors.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    # Reading a data set makes millions of objects and no cycles; each collection visits them all.
    gc.freeze()
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    sys.exit(main())
