"""The commands that serve every task."""

import sys
from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional


@dataclass(frozen=True)
class SweepCommand:
    """Search settings, or run folds and ablations, on Ray Tune. The same --out resumes a sweep."""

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
        from rlsys.reports.tables import as_markdown
        from rlsys.sweep.run import read_sweep, run_sweep
        from rlsys.sweep.trials import SweepError

        # The file may name an environment or a task whose module is in the current folder.
        sys.path.append(str(Path.cwd()))
        sweep = read_sweep(self.config, data=self.data, grammar=self.grammar)
        table, failures = run_sweep(sweep, self.out, self.address, self.storage)
        print(as_markdown(table), flush=True)
        if failures:
            causes = "".join(f"\n  {name}: {cause}" for name, cause in failures.items())
            raise SweepError(f"these trials failed, and the same command tries them again:{causes}")


@dataclass(frozen=True)
class ReportCommand:
    """Write report.html into a run or sweep: learning curves, results and frontiers."""

    folder: Positional[Path]

    def run(self) -> None:
        from rlsys.runs import report

        print(report(self.folder))
