"""`rlsys sweep`: policies and then rankers as Ray Tune trials, and one model at the end."""

from pathlib import Path

from rlsys.actors.tables.actor import warm_up
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, Split
from rlsys.learners.tensors import CPU
from rlsys.qa.corpus import Corpus
from rlsys.qa.results import Row, read_results, write_results
from rlsys.qa.sweep_plan import SweepPlan
from rlsys.qa.sweep_results import conclude
from rlsys.qa.sweep_trials import Workshop
from rlsys.qa.trainer import Mapo, explore
from rlsys.storage import RESULTS, write_tensors
from rlsys.system.crew import LocalCrew
from rlsys.system.tuning import Site, at_site, claim_sweep, is_done, run_trials


def run_sweep(
    plan: SweepPlan,
    out: Path,
    data: Path | None = None,
    site: Site = Site(),  # noqa: B008 (frozen)
) -> list[Row]:
    """Run the trials that are not yet done, write `out/model`, and return the table of results."""
    with at_site(site, plan.trial):
        # Reading the sweep's file has put its folder before `data = "wtq"`.
        if not data and plan.data and plan.data.name == "wtq" and not plan.data.exists():
            data = Path("wtq")
        return _run(plan, out.absolute(), plan.data_or(data, EXAMPLE_SET), site)


def _run(plan: SweepPlan, out: Path, data: Path, site: Site) -> list[Row]:
    splits: list[Split] = ["train", "dev", "test"] if plan.test else ["train", "dev"]
    workshop = Workshop(plan, Corpus.read(data, splits), out)
    policies = [trial for arm in plan.arms for trial in plan.policy_trials(arm)]
    rankers = [trial for arm in plan.arms for trial in plan.ranker_trials(arm)]
    # Refuses, before any work, more folds than there are tables.
    workshop.corpus.folds(("train", "dev"), max(1, *(arm.folds for arm in plan.arms.values())))

    settings = plan.model_dump(mode="json", exclude={"data", "trial"})
    identity = {"kind": "qa sweep", "data": workshop.corpus.fingerprint(), "settings": settings}
    with claim_sweep(out, identity, site):
        if not (out / RESULTS).exists():
            if not all(is_done(out, trial) for trial in policies + rankers):
                _explore_once(workshop)
                run_trials(workshop, [policies, rankers], plan.trial, site)
            rows, model = conclude(workshop)
            model.save(out / "model")
            write_results(out, rows)
        return read_results(out)


def _explore_once(workshop: Workshop) -> None:
    examples = workshop.corpus.examples[: workshop.corpus.splits["dev"].stop]
    warm_up(examples[0])
    for arm in workshop.plan.arms.values():
        if not (path := workshop.exploration(arm.train.search)).exists():
            crew = LocalCrew(Mapo.of(examples, arm.train), examples, CPU)
            memory = explore(crew, len(examples), arm.train.search)
            write_tensors(path, memory.state())
