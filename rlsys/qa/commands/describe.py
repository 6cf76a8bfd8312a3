"""`rlsys qa describe`."""

import json
from dataclasses import asdict, dataclass
from typing import ClassVar

from rlsys.flags import Switch
from rlsys.qa.commands.options import ReadingFlags, TablePath, load_table
from rlsys.qa.description import describe


@dataclass(frozen=True, kw_only=True)
class QaDescribeCommand:
    """Show how a table is read: its columns, what is ambiguous, and what is left out."""

    table: TablePath
    reading: ReadingFlags
    json: Switch = False
    """Print it as JSON, with all that is left out."""

    imports_torch_first: ClassVar[bool] = False

    def run(self) -> None:
        description = describe(load_table(self.table, self.reading))
        print(json.dumps(asdict(description)) if self.json else description)
