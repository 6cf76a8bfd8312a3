"""The commands that serve every task."""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional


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
