"""What docs/telemetry.md says."""

import re
from pathlib import Path

TEXT = (Path(__file__).parents[2] / "docs/telemetry.md").read_text()
QUERIES = dict(re.findall(r"```promql\n# ([^\n]+)\n(.*?)```", TEXT, re.DOTALL))  # by their opening comments
