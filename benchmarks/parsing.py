"""Times the parser: `python benchmarks/parsing.py TREEBANK --out DIR [--jar JAR] [PART ...]`.

Run it alone on the machine. CPU figures are of one thread, with Numba's cache warm. Grammars are
kept in DIR, and learned only if they are not there.
"""

import argparse
import gc
import resource
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import gymnasium
import torch
from timing import cpu_seconds, watched

from rlsys.envs.parsing.text.pieces import flat_tree
from rlsys.envs.parsing.treebank.reader import parse_trees, read_treebank, up_to
from rlsys.envs.parsing.treebank.scoring import score
from rlsys.envs.parsing.treebank.trees import Tree, escape
from rlsys.parser.evaluation import evaluate
from rlsys.parser.model import Parser
from rlsys.parser.settings import Decoder, GrammarSettings
from rlsys.parser.stages.grammar import induce

CONFIGS = Path(__file__).parents[1] / "tune_configs"
JAVA = ["java", "-XX:+UseSerialGC", "-Xmx6g"]


def java(*arguments: object, text: str = "") -> tuple[str, float]:
    """The output, and the lesser of wall and CPU seconds, since Java compiles on other cores."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    command = [*JAVA, *map(str, arguments)]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    return done.stdout, min(cpu, time.monotonic() - started)


def our_grammar(options: argparse.Namespace) -> Path:
    if not (folder := options.out / "grammar").exists():
        _, wall, cpu, peak = watched("parser", "grammar", options.treebank, "--out", folder)
        print(f"parser grammar, with its guide: {wall:.0f} s, {cpu:.0f} CPU s, {peak:.2f} GB")
    return folder


def their_grammar(options: argparse.Namespace) -> Path:
    if not (path := options.out / "berkeley.gr").exists():
        trees = options.out / "train.mrg"
        trees.write_text(
            "".join(f"{t}\n" for t in read_treebank(options.treebank, "train")), "utf-8"
        )
        trainer = ("-cp", options.jar, "edu.berkeley.nlp.PCFGLA.GrammarTrainer", "-SMcycles", 4)
        _, seconds = java(*trainer, "-path", trees, "-treebank", "SINGLEFILE", "-out", path)
        print(f"Berkeley's four cycles: {seconds:.0f} CPU s")
    return path


def graded_trees(options: argparse.Namespace) -> list[Tree]:
    return up_to(40, read_treebank(options.treebank, "test"))


def as_lines(trees: Sequence[Tree]) -> str:
    return "".join(" ".join(map(escape, tree.words)) + "\n" for tree in trees)


def peer(options: argparse.Namespace) -> None:
    """From tokens to printed trees, on test sentences of at most 40 words, loading aside."""
    gold, speeds = graded_trees(options), []

    def show(name: str, lines: Sequence[str], seconds: float) -> None:
        trees = [
            next(parse_trees(line.replace("(())", "")), flat_tree(tree.words, tree.words))
            for line, tree in zip(lines, gold, strict=True)
        ]
        speeds.append(len(gold) / seconds)
        print(
            f"{name}: F1 {score(gold, trees).f1:.2%}, {speeds[-1]:.1f} sentences/s, "
            f"{speeds[-1] / speeds[0]:.1f} times the first"
        )

    for flags in ([], ["-viterbi"]) if options.jar else ():
        command = ("-jar", options.jar, "-gr", their_grammar(options), *flags)
        output, seconds = java(*command, text=as_lines(gold))
        show(" ".join(["Berkeley", *flags]), output.split("\n")[:-1], seconds - java(*command)[1])
    for threshold in (None, 3, 7):
        parser = Parser.load(our_grammar(options)).using(threshold=threshold)
        parser.parse(".")
        with cpu_seconds() as elapsed:
            lines = list(map(str, parser.parse_many((tree.words for tree in gold), threads=1)))
            show(f"rlsys {parser.decoder}", lines, elapsed())


def grammars(options: argparse.Namespace) -> None:
    """Four cycles; then our grammar and an export under one decoder, whose guide only prunes."""
    trees, settings = read_treebank(options.treebank, "train"), GrammarSettings()
    with tempfile.TemporaryDirectory() as folder, cpu_seconds() as elapsed:
        learned = induce(trees, settings.induction, settings.seed, Path(folder))
        print(f"four cycles: {elapsed():.0f} CPU s, {learned.symbol_count} symbols")
    ours = Parser.load(our_grammar(options))
    rivals = {"ours": learned}
    if options.export:
        rivals["Berkeley's"] = Parser.load(options.export).grammar
    for name, grammar in rivals.items():
        assert grammar.labels == ours.grammar.labels
        parser = replace(ours, grammar=grammar, decoder=Decoder(threshold=9, guide_weight=0))
        print(f"  {name}: F1 {evaluate(parser, graded_trees(options)).f1:.2%}")


def interfaces(options: argparse.Namespace) -> None:
    """The command, the Python API and Gymnasium, on small and large inputs."""
    folder, gold = our_grammar(options), read_treebank(options.treebank, "test")
    text = options.out / "sentences.txt"
    for trees in (gold[:1], 10 * gold):
        text.write_text(as_lines(trees), "utf-8")
        _, wall, _, peak = watched("parser", "parse", text, "--model", folder)
        print(f"parser parse, {len(trees)} raw lines, all cores: {wall:.1f} s, {peak:.2f} GB")
    parser = Parser.load(folder)
    grades = evaluate(parser, gold)
    print(f"all lengths: F1 {grades.f1:.2%}, {grades.cpu_ms:.2f} ms, {grades.fallbacks} fallbacks")
    words = [word for tree in gold for word in tree.words]
    for length in (10, 40, 150, 400, 40_000):
        runs = [words[start : start + length] for start in range(0, 20_000, max(length, 400))]
        with cpu_seconds() as elapsed:
            for run in runs:
                parser.parse(run)
            print(f"Parser.parse, {length} words: {1000 * elapsed() / len(runs):.1f} ms")
    env = gymnasium.make("rlsys.envs:AgendaParsing-v0", grammar=folder, treebank=options.treebank)
    env.reset(seed=0)
    with cpu_seconds() as elapsed:
        for _ in range(100_000):
            if env.step(0)[2]:
                env.reset()
        print(f"Gymnasium, always the first offer: {100_000 / elapsed():,.0f} steps per CPU s")
    if not (run := options.out / "run").exists():
        sources = ("--grammar", folder, "--treebank", options.treebank)
        _, wall, _, peak = watched("parser", "train", *sources, "--out", run)
        print(f"parser train: {wall:.0f} s, {peak:.2f} GB")


def sweeps(options: argparse.Namespace) -> None:
    for name in ("parser-frontier", "parser-short"):
        sources = ("--data", options.treebank, "--grammar", our_grammar(options))
        table, wall, _, peak = watched(
            "sweep", CONFIGS / name, *sources, "--out", options.out / name
        )
        print(f"{name}: {wall / 60:.1f} minutes, {peak:.2f} GB\n{table}", flush=True)


PARTS = {part.__name__: part for part in (peer, grammars, interfaces, sweeps)}

if __name__ == "__main__":
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("treebank", type=Path, help="with train, dev and test parts")
    flags.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default, all")
    flags.add_argument("--out", type=Path, required=True)
    flags.add_argument("--jar", type=Path, help="the Berkeley Parser 1.7")
    flags.add_argument("--export", type=Path, help="the text export of a Berkeley grammar")
    chosen = flags.parse_intermixed_args()
    chosen.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    gc.set_threshold(100_000)
    for part in chosen.parts or PARTS:
        PARTS[part](chosen)
