"""A parser sweep of arms: λ by folds, beside the baselines at each of their thresholds."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rlsys.actors.parsing.decoders import MAX_WORDS, THRESHOLDS, Kind
from rlsys.envs.errors import TreebankError
from rlsys.envs.parsing.treebank.reader import fingerprint, up_to
from rlsys.envs.parsing.treebank.trees import Tree
from rlsys.learners.settings import Settings
from rlsys.parser.data import ParserData, sample_of
from rlsys.parser.evaluation import pooled, tally_of
from rlsys.parser.frontier import Point, points_of, table_of
from rlsys.parser.model import Parser
from rlsys.parser.settings import Decoder, GrammarSettings, ParserConfig, ParserSettings
from rlsys.parser.stages.grammar import GuideStage, guided_parser
from rlsys.parser.stages.priority import PriorityStage, stored_ordering
from rlsys.reports.tables import TextTable
from rlsys.settings import Name
from rlsys.storage import read_json
from rlsys.storage.folders import RESULTS, Identity, begun_with, claim
from rlsys.sweep.plan import Conclusion, StagePlan
from rlsys.sweep.trials import SweepError
from rlsys.task import Task
from rlsys.training.stage import Context, Stage, StageResult


class ParserArm(Settings):
    """One way to learn a priority, at several values of λ."""

    lambdas: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(min_length=1)
    train: ParserSettings = ParserSettings()


@dataclass(frozen=True)
class _Sentences:
    """Which trees a frontier is measured on."""

    max_words: int
    sample_size: int

    def dev(self, data: ParserData) -> list[Tree]:
        return up_to(self.max_words, data.unseen)

    def graded(self, data: ParserData) -> list[Tree]:
        return up_to(self.max_words, data.test or data.unseen)

    def sample(self, data: ParserData) -> list[Tree]:
        return sample_of(self.graded(data), self.sample_size)


@dataclass(frozen=True, kw_only=True)
class DecoderStage(Stage):
    """Measures one decoder at one threshold."""

    decoder: Decoder
    guide: GuideStage | None
    sentences: _Sentences
    is_trial: ClassVar[bool] = True

    def run(self, context: Context) -> StageResult:
        parser = replace(guided_parser(self.guide, context), decoder=self.decoder)
        dev = self.sentences.dev(context.data) if self.decoder.kind == "chart" else []
        return _measured(parser, self.sentences.sample(context.data), dev)


@dataclass(frozen=True, kw_only=True)
class FoldStage(PriorityStage):
    """Learns a priority on all folds of dev but one, and measures it."""

    fold: int
    folds: int
    sentences: _Sentences

    def trees(self, data: ParserData) -> tuple[Sequence[Tree], Sequence[Tree]]:
        dev = self.sentences.dev(data)
        # Folds are runs of sentences, so that an article is mostly within one.
        start, end = np.linspace(0, len(dev), self.folds + 1)[self.fold :][:2].astype(int)
        return sample_of(dev[:start] + dev[end:], self.settings.max_sentences), dev[start:end]

    def run(self, context: Context) -> StageResult:
        super().run(context)
        data, (_, fold) = context.data, self.trees(context.data)
        unseen = set(map(id, fold))
        sample = [tree for tree in self.sentences.sample(data) if data.test or id(tree) in unseen]
        return _measured(self.load(context), sample, fold)


class FrontierPlan(StagePlan):
    task: Literal["parser"] = "parser"
    learning: GrammarSettings = GrammarSettings()
    """For the grammar or the guide, if either is not given."""
    max_words: int = Field(default=40, ge=1, le=MAX_WORDS)
    sentences: int = Field(default=300, ge=1)
    """The frontiers are on this many sentences, because the exact baselines are slow."""
    folds: int = Field(default=3, ge=2, le=1000)
    arms: dict[Name, ParserArm] = Field(default_factory=dict)
    decoders: dict[Kind, tuple[Annotated[float, Field(ge=0, le=1000)], ...]] = Field(
        default_factory=dict
    )
    """The thresholds of each; none means its usual one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "agenda" in self.decoders or set(self.arms) & set(self.decoders):
            raise ValueError("learned priorities go under [arms], with names of their own")
        if not self.arms and "chart" not in self.decoders:
            raise ValueError("a sweep needs an arm, or the chart decoder, to give it a model")
        if fixed := [
            kind for kind, given in self.decoders.items() if given and kind not in THRESHOLDS
        ]:
            raise ValueError(f"{fixed[0]} has no threshold, so its list must be empty")
        if any("max_words" in arm.train.model_fields_set for arm in self.arms.values()):
            raise ValueError("max_words is set once, for the whole sweep")
        return self

    def fingerprints(self, task: Task[Any, Any, Any], data: ParserData) -> Identity:
        trees = [*data.train, *self._sentences.dev(data), *self._sentences.graded(data)]
        return {"data": fingerprint(trees), "grammar": data.parser and data.parser.fingerprint()}

    def stages(self, data: ParserData) -> Sequence[Stage]:
        if (count := len(self._sentences.dev(data))) < self.folds:
            raise TreebankError(f"{self.folds} folds need as many dev trees, and there are {count}")
        stages = [stage for _, _, stages in self._systems(data) for stage in stages]
        # The exact baselines take longest, so they start first.
        return sorted(stages, key=lambda stage: isinstance(stage, FoldStage))

    def conclude(self, context: Context) -> Conclusion:
        """The model is the most accurate point."""
        points = []
        for system, setting, stages in self._systems(context.data):
            if all(map(context.is_done, stages)):
                results = list(map(context.result, stages))
                sample = pooled(result["sample"] for result in results)
                dev = pooled(result["dev"] for result in results) if results[0]["dev"] else None
                points.append(Point(system, setting, sample, dev, results[0]["search"]))
        model = None
        if any(point.dev for point in points):
            parser = guided_parser(self._guide(context.data), context)
            model = _model(parser, _choose(points, None, None))
        return Conclusion({"points": list(map(asdict, points))}, model)

    def table(self, results: dict[str, Any]) -> TextTable:
        return table_of(points_of(results))

    @property
    def _sentences(self) -> _Sentences:
        return _Sentences(self.max_words, self.sentences)

    def _guide(self, data: ParserData) -> GuideStage | None:
        is_given = data.parser and data.parser.guide
        return None if is_given else GuideStage.of("grammar", self.learning, data)

    def _systems(self, data: ParserData) -> Iterator[tuple[str, float | None, Sequence[Stage]]]:
        """Each system at each λ or threshold, with the stages that measure it."""
        shared: Any = {"guide": self._guide(data), "sentences": self._sentences}
        for name, arm in self.arms.items():
            for price in sorted(set(arm.lambdas)):
                config = ParserConfig.model_validate(dict(arm.train) | {"lambda": price})
                folds = [
                    FoldStage(
                        folder=f"policies/{name}/lambda-{price}/fold-{fold}",
                        settings=config.model_copy(
                            update={"seed": config.seed * self.folds + fold}
                        ),
                        fold=fold,
                        folds=self.folds,
                        **shared,
                    )
                    for fold in range(self.folds)
                ]
                yield name, price, folds
        for kind, thresholds in self.decoders.items():
            for threshold in sorted(set(thresholds)) or (None,):
                decoder = Decoder(kind=kind, threshold=threshold)
                stage = DecoderStage(folder=f"decoders/{decoder}", decoder=decoder, **shared)
                yield kind, threshold, [stage]


def pick(sweep: Path, out: Path, min_f1: float | None = None, max_ms: float | None = None) -> Point:
    """Save the fastest model with this F1 in percent on dev; without one, the most accurate."""
    is_ended = begun_with(sweep).get("kind") == "parser sweep" and (sweep / RESULTS).exists()
    points = points_of(read_json(sweep / RESULTS)) if is_ended else []
    if not any(point.dev for point in points):
        raise SweepError(f"{sweep} is not a finished sweep of the parser's frontier")
    point, parser = _choose(points, min_f1, max_ms), Parser.load(sweep)
    settings = {"grammar": parser.fingerprint(), "point": str(point)}
    with claim(out, {"kind": "parser model", "settings": settings}):
        _model(parser, point).save(out)
    return point


def _choose(points: Sequence[Point], min_f1: float | None, max_ms: float | None) -> Point:
    graded = [(point, 100 * point.dev.f1, point.dev.cpu_ms) for point in points if point.dev]
    in_time = [entry for entry in graded if max_ms is None or entry[2] <= max_ms]
    if not in_time:
        raise SweepError(f"the fastest model takes {min(entry[2] for entry in graded):.2f} ms")
    best = max(in_time, key=lambda entry: entry[1])
    if min_f1 is not None and best[1] < min_f1:
        raise SweepError(f"the best F1{' in that time' * bool(max_ms)} is {best[1]:.2f}")
    if min_f1 is not None:
        best = min((entry for entry in in_time if entry[1] >= min_f1), key=lambda entry: entry[2])
    return best[0]


def _measured(parser: Parser, sample: Sequence[Tree], dev: Sequence[Tree]) -> StageResult:
    ordering = parser.ordering if parser.decoder.kind == "agenda" else None
    return {
        "sample": tally_of(parser, sample),
        "dev": tally_of(parser, dev) if dev else None,
        "search": {"decoder": parser.decoder.model_dump(), "ordering": ordering},
    }


def _model(parser: Parser, point: Point) -> Parser:
    """Of a learned priority, that of the first fold."""
    ordering = point.search["ordering"] and stored_ordering(point.search["ordering"])
    return replace(parser, ordering=ordering, decoder=Decoder(**point.search["decoder"]))
