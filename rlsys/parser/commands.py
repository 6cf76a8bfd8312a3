"""The `rlsys parser` commands."""

import codecs
import json
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from tyro.conf import Positional, arg

from rlsys.actors.parsing.decoders import Kind
from rlsys.console import log
from rlsys.envs.errors import DataError, RlsysError
from rlsys.envs.files import read_text
from rlsys.envs.parsing.treebank.reader import Split, read_treebank, up_to
from rlsys.flags import ConfigPath, ModelPath, Switch
from rlsys.parser.evaluation import evaluate
from rlsys.parser.model import Parser
from rlsys.parser.settings import GrammarSettings, ParserConfig
from rlsys.settings import Resources

Sections = Annotated[str | None, arg(help="Of a Penn Treebank folder, such as 2-21 or 0,24.")]
DecoderKind = Annotated[Kind | None, arg(help="In place of the model's own.")]
Threshold = Annotated[
    float | None, arg(help="A larger one widens the search; 3 is the fastest chart.")
]

MAX_LINE = 10_000_000
_READ_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class ParserGrammarCommand:
    """Learn a latent-variable PCFG, and its guide, from a treebank."""

    treebank: Positional[Path]
    """A file or folder of trees. Of a folder with splits, the train split."""
    out: Path
    settings: Annotated[GrammarSettings, arg(name="")]
    sections: Sections = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the guide is trained."""
    config: ConfigPath = None

    def run(self) -> None:
        from rlsys.parser.stages.grammar import learn_grammar

        trees = read_treebank(self.treebank, "train", self.sections)
        learn_grammar(trees, self.out, self.settings, self.device)


@dataclass(frozen=True)
class ParserTrainCommand:
    """Learn a priority function for recall − λ · time. The same --out resumes a run."""

    grammar: Path
    """The --out of `rlsys parser grammar`, or a Berkeley Parser text export."""
    treebank: Path
    """Trees that the grammar never saw. Of a folder with splits, the dev split."""
    out: Path
    resources: Annotated[Resources, arg(name="")]
    settings: Annotated[ParserConfig, arg(name="")]
    sections: Sections = None
    config: ConfigPath = None

    def run(self) -> None:
        from rlsys.parser.data import ParserSource
        from rlsys.parser.task import TASK
        from rlsys.runs import train

        source = ParserSource(data=self.treebank, grammar=self.grammar, sections=self.sections)
        train(TASK, self.out, source, self.settings, self.resources)


@dataclass(frozen=True)
class ParserParseCommand:
    """Parse one sentence a line, and print one tree a line."""

    file: Positional[Path | None] = None
    """A text file. By default, standard input."""
    model: ModelPath = None
    tokenized: Switch = False
    """The words are already separated by ASCII spaces."""
    decoder: DecoderKind = None
    threshold: Threshold = None
    threads: int | None = None
    """By default, one for each core."""

    def run(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise RlsysError("--threads must be at least 1")
        parser = Parser.load(self.model).using(self.decoder, self.threshold)
        fallbacks = total = 0
        for lines in _lines(self.file):
            sentences = ([line] if self.tokenized else line for line in lines)
            for tree in parser.parse_many(sentences, self.threads):
                print(tree)
                fallbacks, total = fallbacks + tree.fallback, total + 1
            sys.stdout.flush()
        if fallbacks:
            log.warning(f"{fallbacks} of {total} lines got a fallback tree")


@dataclass(frozen=True)
class ParserEvaluateCommand:
    """Score a model on gold trees, as EVALB does, and count what its search costs."""

    treebank: Path
    model: ModelPath = None
    split: Split = "dev"
    """Of a folder that has splits."""
    sections: Sections = None
    max_words: int | None = None
    """Leave out longer sentences."""
    decoder: DecoderKind = None
    threshold: Threshold = None
    json: Switch = False

    def run(self) -> None:
        trees = up_to(self.max_words, read_treebank(self.treebank, self.split, self.sections))
        grades = evaluate(Parser.load(self.model).using(self.decoder, self.threshold), trees)
        summary = (
            f"F1 {grades.f1:.2%} (precision {grades.precision:.2%}, recall {grades.recall:.2%}) "
            f"on {grades.sentences} sentences, {grades.fallbacks} of them fallbacks; "
            f"{grades.pops:,.0f} pops and {grades.cpu_ms:.2f} CPU ms each"
        )
        print(json.dumps(asdict(grades)) if self.json else summary)


@dataclass(frozen=True)
class ParserPickCommand:
    """Save a sweep's fastest model above an F1, or its most accurate within a time."""

    sweep: Positional[Path]
    out: Path
    """The folder for the model."""
    min_f1: float | None = None
    """In percent, on dev."""
    max_ms: float | None = None
    """CPU milliseconds for a sentence, on dev."""

    def run(self) -> None:
        from rlsys.parser.sweep import pick

        point = pick(self.sweep, self.out, self.min_f1, self.max_ms)
        assert point.dev
        print(f"{point}: F1 {point.dev.f1:.2%} on dev, {point.dev.cpu_ms:.2f} CPU ms a sentence")


def _lines(path: Path | None) -> Iterator[list[str]]:
    """Whole lines, as many at a time as have arrived, so that a pipe gets each answer at once."""
    rest, name = "", path or "standard input"
    for text in [read_text(path, DataError)] if path and path.is_file() else _piped(path):
        *lines, rest = re.split(r"\r\n|\n|\r(?!\Z)", rest + text)
        if max(map(len, [*lines, rest])) > MAX_LINE:
            raise DataError(f"{name}: a line passes the limit of {MAX_LINE:,} characters")
        yield lines
    if rest:
        yield [rest]


def _piped(path: Path | None) -> Iterator[str]:
    decoder, name = codecs.getincrementaldecoder("utf-8-sig")(), path or "standard input"
    try:
        source: Any = (
            path.open("rb") if path and path != Path("-") else nullcontext(sys.stdin.buffer)
        )
        with source as stream:
            while block := stream.read1(_READ_AT_ONCE):
                if b"\0" in block:
                    raise UnicodeError
                yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
    except OSError as fault:
        raise DataError(f"{name}: {fault.strerror}") from fault
    except UnicodeError as fault:
        raise DataError(f"{name}: not UTF-8 text. Save it as text in UTF-8.") from fault
