"""Times the actor-learner system: `python benchmarks/system.py DATA --out DIR [PART ...]`.

DATA is WikiTableQuestions. Run it alone on the machine.
"""

import argparse
import gc
import json
import pickle
import random
import subprocess
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import torch
from stages import explore, policy_trainer
from timing import RLSYS, cpu_seconds, time_learning, watched

from rlsys.actors.parsing.actor import RolloutRequest, Sampling
from rlsys.actors.tables.actor import TableActor, first_record
from rlsys.distributed.placement import Placement, start_workers
from rlsys.distributed.pool import Pool
from rlsys.distributed.trainer import Trainer
from rlsys.envs.experience import Assignment, Budget
from rlsys.envs.parsing.mdp.episode import Terms
from rlsys.envs.parsing.treebank.reader import EXAMPLE_TREEBANK, read_treebank
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET
from rlsys.learners.parsing.induction import Inducer, InductionSettings
from rlsys.learners.parsing.priority import Priority
from rlsys.local_ray import local_ray
from rlsys.parser.stages.priority import PriorityActor, PriorityRequest
from rlsys.qa.corpus import Corpus
from rlsys.qa.data import QaData
from rlsys.qa.settings import SearchSettings


@cache
def corpus_of(data: Path) -> Corpus:
    corpus = Corpus.read(data, ["train"])
    gc.freeze()
    return corpus


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def all_cpu_seconds() -> float:
    return sum(sum(process.cpu_times()[:2]) for process in family(psutil.Process()))


def step_cost(trainer: Trainer, placement: Placement) -> tuple[float, float, float]:
    """For each step of three epochs: wall seconds, and CPU seconds in all and in the update."""
    with start_workers(trainer, placement) as (workers, run_epoch):
        # The first step waits for the actors to load their data.
        run_epoch(lambda _: False)
        learning, wall, cpu = time_learning(workers), time.monotonic(), all_cpu_seconds()
        for _ in range(3):
            run_epoch(lambda _: True)
        totals = (time.monotonic() - wall, all_cpu_seconds() - cpu, sum(learning))
    return tuple(total / len(learning) for total in totals)


def costs(data: Path, _: Path) -> None:
    """A step without Ray, and what Ray adds to it; exploring with one and two processes."""
    corpus = corpus_of(data)
    _, bare, learner = step_cost(policy_trainer(corpus), Placement())
    print(f"no Ray: {1000 * bare:.1f} CPU ms a step, of which the learner {1000 * learner:.1f}")
    with local_ray(cpus=1):
        for name, placement in (
            ("an actor", Placement(actors=1)),
            ("a trial", Placement(is_trial=True)),
        ):
            wall, cpu, learner = step_cost(policy_trainer(corpus), placement)
            print(
                f"{name}: {1000 * wall:.1f} ms a step, {1000 * cpu:.1f} CPU ms "
                f"({cpu / bare - 1:+.0%}), of which the learner {1000 * learner:.1f}"
            )
        for size in (0, 1):
            pool = Pool(QaData(corpus), size)
            explore(pool, SearchSettings())
            started = time.monotonic()
            explore(pool, SearchSettings(enumerated=20_000, stored=4096))
            rate = len(corpus.examples) / (time.monotonic() - started)
            print(f"{size + 1} processes explore {rate:.0f} questions/s")


def our_table_steps() -> float:
    corpus = corpus_of(EXAMPLE_SET)
    actor, steps = TableActor(corpus.examples, policy_trainer(corpus).network), 0
    questions = list(range(len(corpus.examples)))
    records = [first_record(example, 0, 1) for example in corpus.examples]
    with cpu_seconds() as elapsed:
        for seed in range(20):
            seeds = [seed * len(questions) + question for question in questions]
            experience, _ = actor.collect(
                Assignment(questions, records, Budget(0, 0, 33), seeds), 0
            )
            steps += (experience.trajectories.paths >= 0).sum()
        return steps / elapsed()


def our_parser_steps() -> float:
    grammar = Inducer(read_treebank(EXAMPLE_TREEBANK, "train"), InductionSettings()).finished()
    examples = [(tree, None) for tree in read_treebank(EXAMPLE_TREEBANK, "dev")]
    actor = PriorityActor(grammar, "merit", (), examples, Priority([1, 1, 1, 0]))
    sentences = [RolloutRequest(seed % len(examples), seed, True, False) for seed in range(2000)]
    request = PriorityRequest(sentences, Terms(1e-3), Sampling(4, 0.0, 1.0))
    actor.sample(request._replace(sentences=sentences[:1]))
    with cpu_seconds() as elapsed:
        return actor.sample(request)[0].pops.sum() / elapsed()


def stock(*_: Path) -> None:
    """Sampled steps on each default environment: our actor, RLlib's runner, and its PPO."""
    with local_ray(cpus=1):
        from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner

        from rlsys.examples.ppo import masked_ppo

        for name, ours in (("TableQA", our_table_steps), ("AgendaParsing", our_parser_steps)):
            env, rates = f"rlsys.envs:{name}-v0", {}
            for width in (1, 16, 64):
                config = masked_ppo(env).env_runners(num_envs_per_env_runner=width)
                runner = SingleAgentEnvRunner(config=config)
                runner.sample(num_timesteps=128)
                with cpu_seconds() as elapsed:
                    steps = sum(map(len, runner.sample(num_timesteps=2000)))
                    rates[width] = round(steps / elapsed())
            rate = ours()
            print(
                f"{name}: {rate:,.0f} steps per CPU s, {rate / max(rates.values()):.0f} x {rates}"
            )
            algorithm, rewards = masked_ppo(env).build_algo(), []
            with cpu_seconds() as elapsed:
                while elapsed() < 20:
                    rewards.append(algorithm.train()["env_runners"]["episode_return_mean"])
            print(f"  PPO's mean reward in 20 CPU s: from {rewards[0]:.2f} to {rewards[-1]:.2f}")
            algorithm.stop()


def growth(data: Path, _: Path) -> None:
    """An epoch's time, and what the examples and their memory hold, on a tenth and on all."""
    corpus = corpus_of(data)
    for count in (len(corpus.examples) // 10, len(corpus.examples)):
        trainer = policy_trainer(corpus, count)
        seconds = step_cost(trainer, Placement())[1] * trainer.epoch_steps
        size = len(pickle.dumps((corpus.examples[:count], trainer.memory.records))) / 1e6
        print(f"{count} questions: {seconds:.2f} CPU s an epoch, {size:.0f} MB of data")


def endurance(data: Path, out: Path) -> None:
    """The memory of all the processes of a run with an actor, over 30 minutes."""
    flags = ("--actors", 1, "--epochs", 10_000, "--max-seconds", 1800, "--out", out / "endurance")
    command = psutil.Popen([*RLSYS, "qa", "train", "--data", data, *map(str, flags)])
    sizes = []
    while command.poll() is None:
        with suppress(psutil.Error):
            sizes.append(sum(process.memory_info().rss for process in family(command)) / 1e9)
        time.sleep(5)
    epochs = json.loads((out / "endurance" / "history.json").read_text())["epochs"]
    medians = ", ".join(f"{np.median(part):.2f}" for part in np.array_split(sizes, 6))
    print(f"GB in each sixth of {epochs[-1]['step']} steps: {medians}")


def epochs_done(run: Path) -> int:
    history = run / "history.json"
    return len(json.loads(history.read_text())["epochs"]) if history.exists() else 0


def soak(data: Path, out: Path) -> None:
    """Twenty kills of an actor, the node or the driver, beside an unbroken run."""
    train = ("qa", "train", "--data", data, "--actors", 2, "--ranker.kind", "none", "--out")
    watched(*train, out / "unbroken")
    chance, folder, starts = random.Random(0), out / "soaked", 0
    planned = chance.choices(["ray::SearchRunner", "raylet/raylet", "-m rlsys"], [6, 1, 1], k=20)
    kills: list[str] = []
    while not (folder / "model").exists():
        starts, started = starts + 1, time.time()
        command = psutil.Popen([*RLSYS, *map(str, (*train, folder))], stderr=subprocess.DEVNULL)
        while command.poll() is None:
            time.sleep(chance.uniform(0.5, 2))
            # Four kills in each of the first five epochs, each once training is under way.
            is_due = len(kills) < min(20, 4 + 4 * epochs_done(folder))
            if is_due and any(
                path.stat().st_ctime > started for path in folder.glob("tensorboard/*")
            ):
                title = planned[len(kills)]
                with suppress(psutil.Error, IndexError):
                    victims = [p for p in family(command) if title in " ".join(p.cmdline()[:3])]
                    chance.choice(victims).kill()
                    kills.append(title)
                    if title != "ray::SearchRunner":
                        command.wait(120)
    print(Counter(kills), f"in {starts} starts")
    for name in ("unbroken", "soaked"):
        grades = watched("qa", "evaluate", "--data", data, "--model", out / name, "--json")[0]
        print(f"{name}: {json.loads(grades)['accuracy']:.2%} on dev")


PARTS = {part.__name__: part for part in (costs, stock, growth, soak, endurance)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_intermixed_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    gc.set_threshold(100_000)
    for name in options.parts or PARTS:
        PARTS[name](options.data, options.out)
