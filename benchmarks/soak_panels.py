"""The soak's user of the library. Only the library has panels, so a process of their own reads them."""

import os
import warnings
from itertools import cycle

from crossquote.gateway import Gateway, PanelWarning
from soak_calls import FROZEN, PRICED, SNAPSHOT, Call, Calls

PAUSE_SECONDS = 4


def run_panels(pipe, environment, seed, filling_histories):
    """Read live and frozen panels in turn until told to stop. Then send each call with its answer."""
    os.environ.update(environment)
    warnings.simplefilter("ignore", PanelWarning)
    calls, answers = Calls(seed), []
    with Gateway() as live, Gateway(snapshot=SNAPSHOT) as frozen:
        gateways = cycle([live, frozen])
        frozen.panel()
        for _ in range(filling_histories // 3):
            live.panel(calls.chance.sample(PRICED, 3), **calls.range())
        pipe.send("ready")
        while not pipe.poll(PAUSE_SECONDS):
            if (gateway := next(gateways)) is live:
                arguments = {"symbols": calls.chance.sample(PRICED, 3), **calls.range(90), **calls.cache()}
            else:
                month = f"2024-{calls.chance.randint(1, 12):02}"
                arguments = {"symbols": FROZEN, "start": f"{month}-01", "end": f"{month}-28"}
            kind, panel = "live panel" if gateway is live else "frozen panel", gateway.panel(**arguments)
            closes = {
                symbol: {f"{day:%Y-%m-%d}": close for day, close in column.dropna().items()}
                for symbol, column in panel.items()
            }
            answer = {"closes": closes, "statuses": dict(panel.attrs["status"])}
            answers.append((Call(kind, "panel", arguments), answer))
    pipe.send(answers)
