"""The `rlsys` command. Results go to standard output; progress and logs to standard error.

Start-up is most of a short command's time, so nothing is imported before the command is known.
"""

import ast
import gc
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from rlsys.console import OutputError, log, open_output, printable, show_logs
from rlsys.envs.errors import RlsysError

# The module of each command. In it, `qa ask` is the class QaAskCommand.
COMMANDS = {
    **{f"qa {v}": f"qa.commands.{v}" for v in ("train", "evaluate", "predict", "ask", "describe")},
    **{f"parser {v}": "parser.commands" for v in ("grammar", "train", "parse", "evaluate", "pick")},
    "custom train": "custom.commands",
    "sweep": "commands",
    "report": "commands",
}


def _parse(arguments: list[str]) -> Any:
    for name, home in COMMANDS.items():
        words = name.split()
        if arguments[: len(words)] == words:
            from rlsys.arguments import from_flags

            command = getattr(import_module(f"rlsys.{home}"), _class_name(name))
            return from_flags(name, command, arguments[len(words) :])
    asked = not arguments or arguments[-1] in ("-h", "--help")
    listing = "".join(f"\n  {name:16} {_summary(name)}" for name in COMMANDS)
    print(f"usage: rlsys COMMAND [--help]\n{listing}", file=sys.stdout if asked else sys.stderr)
    sys.exit(0 if asked else 2)


def _class_name(name: str) -> str:
    return f"{name.title().replace(' ', '')}Command"


def _summary(name: str) -> str:
    """The first line of a command's docstring, read from its source, which would import torch."""
    source = Path(__file__).parent.joinpath(*COMMANDS[name].split(".")).with_suffix(".py")
    module = ast.parse(source.read_bytes())
    classes = {node.name: node for node in module.body if isinstance(node, ast.ClassDef)}
    return (ast.get_docstring(classes[_class_name(name)]) or "").partition("\n")[0]


def main(
    arguments: list[str] | None = None, prepare: Callable[[Any], None] = lambda _: None
) -> int:
    show_logs()
    try:
        try:
            command = _parse(sys.argv[1:] if arguments is None else arguments)
            prepare(command)
            command.run()
        finally:
            # Also after --help, which exits.
            sys.stdout.flush()
    except RlsysError as fault:
        print(f"error: {printable(str(fault))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        log.info("interrupted")
        return 128 + signal.SIGINT
    except (BrokenPipeError, OutputError) as fault:
        # A broken pipe means only that the reader has had enough.
        if isinstance(fault, OutputError):
            print(f"error: cannot write to standard output: {fault.strerror}", file=sys.stderr)
        # Without this, Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0


def launch() -> None:
    """The entry point, with the settings that are only ours to make in a process of our own."""
    # Imports make a million objects and little garbage.
    gc.disable()
    open_output()
    status = main(prepare=_tune_process)
    # Python would go through all objects several times as it exits.
    gc.freeze()
    sys.exit(status)


def _tune_process(command: Any) -> None:
    if getattr(command, "imports_torch_first", True):
        import torch

        # The networks are too small for a second thread to pay, and other cores are for actors.
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
    # Reading a data set makes millions of objects and no cycles; each collection visits them all.
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()
