"""A parser: a grammar, perhaps a guide and a learned priority, and the way to search them."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from operator import index
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch

from rlsys.actors.agent import Agent, unwrap
from rlsys.actors.parsing.agent import ParserAgent
from rlsys.actors.parsing.decoders import MAX_WORDS, Derivation, Kind, Ordering, Search, new_search
from rlsys.envs.arrays import Ints
from rlsys.envs.errors import AgentError, GrammarError, RlsysError
from rlsys.envs.parsing.env import AgendaParsingEnv
from rlsys.envs.parsing.grammar.berkeley import find_export, read_export
from rlsys.envs.parsing.grammar.lexicon import Lexicon
from rlsys.envs.parsing.grammar.pcfg import Grammar, Rules
from rlsys.envs.parsing.mdp.features import NAMES
from rlsys.envs.parsing.mdp.guide_scores import GuideScores
from rlsys.envs.parsing.text.pieces import cut, flat_tree, join
from rlsys.envs.parsing.text.spelling import Speller
from rlsys.envs.parsing.text.tokens import split_tokens, tokenize
from rlsys.envs.parsing.treebank.trees import Tree
from rlsys.learners.parsing.guide import Guide, GuideShape
from rlsys.learners.tensors import prefixed, section
from rlsys.local_ray import usable_cores
from rlsys.parser.settings import Decoder
from rlsys.settings import validated
from rlsys.storage import find_model, read_model, write_model

# Raw text, or its words.
Text = str | Sequence[str]

# Enough for the guide to find batches of like length, and few enough to keep every core busy.
_WORDS_PER_CHUNK = 8000
_GRAMMAR_KEYS = ("labels", "tag_count", "words")


class Parsed(NamedTuple):
    """A tree, and its pops, pushes and rule applications."""

    tree: Tree
    costs: Ints


@dataclass(frozen=True, eq=False)
class Parser:
    """Safe to share between threads."""

    grammar: Grammar
    guide: Guide | None = None
    ordering: Ordering | None = None
    decoder: Decoder = Decoder(kind="merit")  # noqa: RUF009 (frozen)
    _idle: deque[Search] = field(default_factory=deque, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.decoder.kind == "agenda" and not self.ordering:
            raise RlsysError("the agenda decoder needs a model from `rlsys parser train`")
        if self._uses_guide and not self.guide:
            raise RlsysError("this grammar has no guide yet; `rlsys parser train` fits one")

    def parse(self, sentence: Text) -> Tree:
        """The tree of a raw sentence, or of a list of its words."""
        return self.search([self.words_of(sentence)])[0].tree

    def parse_many(self, sentences: Iterable[Text], threads: int | None = None) -> Iterator[Tree]:
        """The trees in order, on so many threads; by default, on all cores."""
        if isinstance(sentences, str):
            raise TypeError("parse_many takes a list of sentences; parse takes one")
        threads = threads or usable_cores()
        waiting: deque[Future[list[Parsed]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for chunk in in_chunks(map(self.words_of, sentences)):
                waiting.append(pool.submit(self.search, chunk))
                if len(waiting) > threads:
                    yield from (parsed.tree for parsed in waiting.popleft().result())
            yield from (parsed.tree for job in waiting for parsed in job.result())

    def using(self, decoder: Kind | None = None, threshold: float | None = None) -> "Parser":
        """The same model with another kind of search, or a wider or narrower one."""
        changes: dict[str, Any] = {"threshold": threshold} if threshold is not None else {}
        if decoder and decoder != self.decoder.kind:
            changes = {"kind": decoder, "threshold": threshold}
        chosen = validated(Decoder, self.decoder.model_dump() | changes, "decoder")
        return replace(self, decoder=chosen)

    def ordered_by(self, ordering: Ordering) -> "Parser":
        """The same grammar and guide, searched on an agenda by this priority."""
        parser = replace(self, ordering=ordering, decoder=Decoder(kind="agenda"))
        vars(parser)["lexicon"] = self.lexicon
        return parser

    def learned_priority(self) -> Ordering:
        if not self.ordering:
            raise RlsysError("this parser has no learned priority; `rlsys parser train` learns one")
        return self.ordering

    def agent(self, env: gymnasium.Env[Any, Any]) -> Agent:
        """The learned priority, to pop item by item in `rlsys.envs:AgendaParsing-v0`.

        Made with `parser=` this parser, the environment gives the agenda decoder's episodes. Any
        other with the same grammar and features limits the agent to the items that it offers.
        """
        ordering = self.learned_priority()
        inner = unwrap(env, AgendaParsingEnv, "rlsys.envs:AgendaParsing-v0")
        describer = inner.world.describer
        ours = Parser(self.grammar, self.guide if ordering.features == "learned" else None)
        theirs = Parser(
            inner.world.grammar, inner.guide if isinstance(inner.guide, Guide) else None
        )
        if (
            describer.kind != ordering.features
            or (describer.kind == "poster" and describer.patterns != ordering.patterns)
            or ours.fingerprint() != theirs.fingerprint()
        ):
            raise AgentError(
                "the environment's grammar or features are not the parser's; "
                "give gymnasium.make the argument parser=parser"
            )
        return ParserAgent(inner, ordering)

    def words_of(self, sentence: Text) -> list[str]:
        if isinstance(sentence, str):
            return tokenize(sentence, splits_hyphens="HYPH" in self.grammar.labels)
        return split_tokens(" ".join(sentence))

    def search(self, sentences: Sequence[Sequence[str]]) -> list[Parsed]:
        """Parse sentences of words in this thread. One that is too long is parsed in pieces."""
        pieces = [cut(words, MAX_WORDS) for words in sentences]
        given = list(chain.from_iterable(pieces))
        plain = [self._speller.respell(words) for words in given]
        guide_scores: Sequence[GuideScores | None] = [None] * len(plain)
        if self.guide and self._uses_guide:
            guide_scores = self.guide.score_sentences(plain)
        with self._borrowed_search() as search:
            found = list(map(search, plain, guide_scores))
        parts = map(self._parsed, given, plain, found)
        return [_joined([next(parts) for _ in sentence]) for sentence in pieces]

    def _parsed(self, words: Sequence[str], plain: Sequence[str], found: Derivation) -> Parsed:
        if len(found.nodes):
            return Parsed(self.grammar.tree_of(words, found.nodes), found.costs)
        return Parsed(flat_tree(words, self.lexicon.likeliest_tags(plain)), found.costs)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.grammar)

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self.lexicon)

    @property
    def _uses_guide(self) -> bool:
        is_learned = self.ordering is not None and self.ordering.features == "learned"
        return self.decoder.kind == "chart" or (self.decoder.kind == "agenda" and is_learned)

    @contextmanager
    def _borrowed_search(self) -> Iterator[Search]:
        """A search has working memory of its own, so each thread takes one and gives it back."""
        try:
            search = self._idle.pop()
        except IndexError:
            settings = (self.decoder.kind, self.decoder.threshold, self.decoder.guide_weight)
            search = new_search(self.grammar, self.lexicon, *settings, self.ordering)
        yield search
        self._idle.append(search)

    def fingerprint(self) -> str:
        """Changes with the grammar or the guide, but not with where their files are."""
        weights = self.guide.state_dict().values() if self.guide else ()
        arrays = (*self.grammar.rules, *(tensor.numpy() for tensor in weights))
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]

    def __reduce__(self) -> tuple[Any, ...]:
        return Parser, (self.grammar, self.guide, self.ordering, self.decoder)

    def save(self, folder: Path | str, compact: bool = False) -> None:
        """Write a model folder. A `compact` one is half the size, and has its weights rounded."""
        grammar, guide = self.grammar, self.guide
        arrays = grammar.rules._asdict() | {"ancestry": grammar.ancestry}
        stored = {
            name: torch.from_numpy(
                np.array(array, "f4" if name == "probability" else "i4", order="C")
            )
            for name, array in arrays.items()
        }
        description = {
            "decoder": self.decoder.model_dump(),
            "priority": self.ordering and _describe(self.ordering),
            "grammar": {key: getattr(grammar, key) for key in _GRAMMAR_KEYS},
            "guide": guide and {"shape": guide.shape.model_dump(), "clues": guide.clues},
        }
        weights = prefixed("grammar", stored) | prefixed(
            "guide", guide.state_dict() if guide else {}
        )
        write_model(Path(folder), "parser", description, weights, compact)

    @classmethod
    def load(cls, path: Path | str | None = None) -> "Parser":
        """Load a grammar or model folder, a run's or sweep's model, or a Berkeley Parser export.

        With no path, it is the parser inside the package.
        """
        path = None if path is None else Path(path)
        if path and not find_model(path) and (export := find_export(path)):
            return cls(read_export(export))
        with read_model(path, "parser") as (description, weights):
            arrays = {name: tensor.numpy() for name, tensor in section("grammar", weights).items()}
            labels, tag_count, words = (description["grammar"][key] for key in _GRAMMAR_KEYS)
            symbols = (arrays[name].astype(np.int64) for name in ("ancestry", *Rules._fields[:3]))
            ancestry, parent, left, right = symbols
            try:
                rules = Rules(parent, left, right, arrays["probability"].astype(np.float32))
                grammar = Grammar(tuple(labels), index(tag_count), tuple(words), ancestry, rules)
            except GrammarError as fault:
                raise ValueError from fault
            guide = ordering = None
            if stored_guide := description["guide"]:
                shape, phrase_count = GuideShape(**stored_guide["shape"]), len(labels) - tag_count
                guide = Guide(shape, stored_guide["clues"], tag_count, phrase_count).eval()
                guide.load_state_dict(section("guide", weights))
            if priority := description["priority"]:
                values = tuple(
                    float(priority["weights"][name]) for name in NAMES[priority["features"]]
                )
                ordering = Ordering(
                    priority["features"], tuple(map(str, priority["patterns"])), values
                )
            return cls(grammar, guide, ordering, Decoder(**description["decoder"]))


def in_chunks(sentences: Iterable[Sequence[str]]) -> Iterator[list[Sequence[str]]]:
    chunk: list[Sequence[str]] = []
    size = 0
    for words in sentences:
        chunk.append(words)
        size += len(words) + 1
        if size >= _WORDS_PER_CHUNK:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _joined(pieces: list[Parsed]) -> Parsed:
    if len(pieces) == 1:
        return pieces[0]
    costs = sum((piece.costs for piece in pieces), np.zeros(3, np.int64))
    return Parsed(join([piece.tree for piece in pieces]), costs)


def _describe(ordering: Ordering) -> dict[str, Any]:
    named = dict(zip(NAMES[ordering.features], ordering.weights, strict=True))
    return ordering._asdict() | {"weights": named}
