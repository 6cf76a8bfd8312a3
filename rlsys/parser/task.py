"""Parsing as a task: a priority function for one λ, and the decoder that serves that λ best."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlsys.console import log
from rlsys.envs.parsing.treebank.reader import fingerprint, up_to
from rlsys.local_ray import usable_cores
from rlsys.parser.data import ParserData, ParserSource
from rlsys.parser.evaluation import evaluate
from rlsys.parser.model import Parser
from rlsys.parser.settings import GrammarSettings, ParserConfig
from rlsys.parser.stages.grammar import GuideStage
from rlsys.parser.stages.priority import PriorityStage
from rlsys.parser.sweep import FrontierPlan
from rlsys.storage.folders import Identity
from rlsys.task import Task
from rlsys.training.stage import Context, Stage

if TYPE_CHECKING:
    from rlsys.reports.parts import Parts

_CHART_THRESHOLDS = range(1, 8)
# Below this many sentences' rollouts, starting Ray costs more than its actors save.
_ROLLOUTS_FOR_ACTORS = 30_000


class ParserTask(Task[ParserConfig, ParserData, Parser]):
    name = "parser"
    Config = ParserConfig
    Source = ParserSource
    Plan = FrontierPlan

    def load_data(self, source: ParserSource) -> ParserData:
        return ParserData.read(source)

    def fingerprints(self, data: ParserData, config: ParserConfig) -> Identity:
        trees = [*data.train, *data.unseen] if _priority(config, data).guide else data.dev
        return {"data": fingerprint(trees), "grammar": data.parser and data.parser.fingerprint()}

    def stages(self, config: ParserConfig, data: ParserData) -> Sequence[Stage]:
        priority = _priority(config, data)
        # Too few trees are refused now, and not after a guide has been trained.
        priority.trees(data)
        return [priority]

    def export(self, config: ParserConfig, context: Context) -> Parser:
        """With the chart decoder, which is faster and better, if it has a guide."""
        priority = _priority(config, context.data)
        parser, (training, _) = priority.load(context), priority.trees(context.data)
        if not parser.guide:
            return parser
        charts = (parser.using("chart", threshold) for threshold in _CHART_THRESHOLDS)
        return max(charts, key=lambda chart: evaluate(chart, training).reward(config.terms))

    def load_model(self, folder: Path, data: ParserData) -> Parser:
        return Parser.load(folder)

    def evaluate(
        self, model: Parser, data: ParserData, config: ParserConfig, split: str
    ) -> dict[str, float]:
        """Dev is the trees that the priority's training held out."""
        _, held_out = _priority(config, data).trees(data)
        grades = evaluate(model, held_out if split == "dev" else up_to(config.max_words, data.test))
        return asdict(grades) | {"reward": grades.reward(config.terms)}

    def results(self, model: Parser, config: ParserConfig, context: Context) -> dict[str, Any]:
        _, held_out = _priority(config, context.data).trees(context.data)
        parsers = {str(parser.decoder): parser for parser in (model.using("agenda"), model)}
        decoders = {name: evaluate(parser, held_out) for name, parser in parsers.items()}
        for name, grades in decoders.items():
            log.info(
                f"{name}: F1 {grades.f1:.1%} with {grades.pops:.0f} pops, "
                f"on {grades.sentences} held out"
            )
        return {"decoders": {name: asdict(grades) for name, grades in decoders.items()}}

    def on_pause(self, config: ParserConfig, context: Context) -> None:
        _priority(config, context.data).load(context).save(context.root / "best")

    def pays_to_start_ray(self, config: ParserConfig, data: ParserData, seconds: float) -> bool:
        rollouts = config.epochs * config.epoch_steps * config.batch_size
        # The learner takes next to no time, so one actor would only stand in for this process.
        return rollouts >= _ROLLOUTS_FOR_ACTORS and usable_cores() > 2

    def report(self, folder: Path) -> "Parts":
        from rlsys.parser.report import report_parts

        return report_parts(folder)


TASK = ParserTask()


def _priority(config: ParserConfig, data: ParserData) -> PriorityStage:
    guide = None
    if not data.parser or (config.features == "learned" and not data.parser.guide):
        guide = GuideStage.of("guide", GrammarSettings(guide=config.guide, seed=config.seed), data)
    return PriorityStage(settings=config, guide=guide)
