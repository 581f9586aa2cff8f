"""Running the chosen parts of the benchmark."""

from collections.abc import Callable, Sequence

from tqdm import tqdm

from ...errors import OptionError
from ...images.limits import check_markable
from ..output import Results
from . import beside_peers, processes, web
from .bench import Bench
from .interfaces import INTERFACES, Jobs
from .timing import time_alone

_PROCESSES: dict[str, Callable[[Bench, int], Jobs]] = {
    "startup": processes.startup,
    "cli": processes.command_line,
    "cli_many": processes.command_line_many,
    "demo": web.demo,
}
_AT_ONE_SIZE = ("startup", "cli_many")
DEFAULT_PARTS = ("peers",)
OPTIONAL_PARTS = (*INTERFACES, *_PROCESSES)
FAMILIES = {
    "tensors": [name for name in INTERFACES if name.startswith("tensor_")],
    "batches": [name for name in INTERFACES if name.startswith("batch_")],
    "python": list(INTERFACES),
}


def parse_sides(text: str) -> list[int]:
    try:
        sides = sorted({int(word) for word in text.split(",")})
    except ValueError:
        raise OptionError(f"--sizes takes whole numbers of pixels, such as 256,1024, not {text!r}.") from None
    for side in sides:
        check_markable(side, side)
    return sides


def measure(bench: Bench, parts: Sequence[str], sides: Sequence[int]) -> Results:
    results: Results = {"setup": bench.describe(), "interfaces": {}}
    if "peers" in parts:
        results["peers"] = beside_peers.measure(bench)
    usual = min(sides, key=lambda side: abs(side - beside_peers.SIDE))
    cases = [
        (name, jobs, side)
        for name, jobs in (INTERFACES | _PROCESSES).items()
        if name in parts
        for side in ([usual] if name in _AT_ONE_SIZE else sides)
    ]
    for name, jobs, side in tqdm(cases, "interfaces", disable=None, leave=False):
        for verb, job in jobs(bench, side):
            timing = time_alone(job, bench.device, bench.rounds, in_process=name in INTERFACES)
            results["interfaces"].setdefault(name, {}).setdefault(verb, {})[str(side)] = timing
    return results
