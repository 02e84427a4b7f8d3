"""Files that release 0.1.0 wrote or showed. Their numbers and tokens are made up.

The snapshot was taken from the sandbox's keyless vendors, from 2023-03-01 to 2024-06-28, with `--fundamentals
indicators --dataset money_supply`, and answers.json holds the answers that the release gave from it.
Never write any of these files again with a later release.
"""

import json
from hashlib import sha256
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "first_release" / "release_0_1_0"
SNAPSHOT = FOLDER / "snapshot"
EXAMPLES = FOLDER / "examples.md"
SYMBOLS = ["600519.SH", "301999.SZ", "510300.SH", "161725.OF", "000300.SH", "AAPL.US", "00700.HK"]
QUESTIONS = {
    "as traded": {},
    "forward": {"adjust": "forward"},
    "from the suspension": {"start": "2023-03-08", "end": "2024-05-20", "adjust": "backward"},
    "from the split": {"start": "2024-05-20", "adjust": "forward", "frequency": "weekly"},
    "before the split": {"as_of": "2024-05-17", "adjust": "forward"},
}
QUERIES = [f"FROM {view} ORDER BY ALL" for view in ("bars_adjusted", "navs", "instruments")]


def digest(rows):
    return [len(rows), sha256(json.dumps(rows).encode()).hexdigest()[:16]]


def facts(gateway, symbol, **fields):
    answer = (gateway.nav_history if symbol.endswith(".OF") else gateway.price_history)(symbol, **fields)
    return {
        "status": answer.status,
        "source": answer.source,
        "verdict": answer.corroboration.verdict,
        "rows": digest(answer.rows.data),
        "last_row": answer.rows.data[-1],
        "metrics": {name: metric.value for name, metric in answer.metrics.items()},
        "events": [[str(event.date), event.ratio, event.cash, event.split] for event in answer.events],
        "gaps": [[str(gap.start), str(gap.end), gap.reason] for gap in answer.coverage.gaps],
    }


def answers():
    return json.loads((FOLDER / "answers.json").read_bytes())
