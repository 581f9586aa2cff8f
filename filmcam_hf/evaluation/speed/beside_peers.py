"""The three verbs beside dwtDct and a ResNet-50, from PIL image to result."""

from functools import partial
from importlib.util import find_spec

from ..edits import EVERYDAY
from ..output import Results
from ..peers import DwtDct, ResNetDecoder
from .bench import Bench, found_nothing, found_payload
from .timing import Job, time_in_turns

SIDE = 1024
CROP = EVERYDAY["crop75"]
# Each of ours, the peers whose fastest it is held against, and how many times as fast it is meant to be.
TARGETS = {
    "embed": (("dwtDct encode",), 5.0),
    "decode, geometry untouched": (("dwtDct decode", "ResNet-50, one pass"), 3.0),
    "decode, cropped": (("ResNet-50, four passes",), 2.5),
    "decode, unmarked": (("ResNet-50, four passes",), 2.5),
    "remove": (("dwtDct encode",), 1.0),
}


def _jobs(bench: Bench) -> dict[str, Job]:
    covers = bench.covers(SIDE)
    marked = bench.embed(covers)
    cropped, resnet = [CROP(image) for image in marked], ResNetDecoder(bench.device)
    jobs = {
        "embed": Job(bench.embed_anew, covers, bench.is_marked),
        "decode, geometry untouched": Job(bench.decode, marked, found_payload),
        "decode, cropped": Job(bench.decode, cropped, found_payload),
        "decode, unmarked": Job(bench.decode, covers, found_nothing),
        "remove": Job(bench.remove, marked, bench.is_clean),
        "ResNet-50, one pass": Job(resnet.read, marked),
        "ResNet-50, four passes": Job(partial(resnet.read, turns=4), cropped),
    }
    if find_spec("imwatermark"):
        peer = DwtDct()
        jobs["dwtDct encode"] = Job(peer.embed, covers)
        jobs["dwtDct decode"] = Job(peer.bit_accuracy, [peer.embed(cover) for cover in covers])
    return jobs


def compare(times: dict[str, Results]) -> dict[str, Results]:
    """A target is judged only when all of its peers ran, and is never met by a wrong result."""
    rows = {}
    for name, (peers, target) in TARGETS.items():
        present = [peer for peer in peers if peer in times]
        fastest = min(present, key=lambda peer: times[peer]["ms"], default=None)
        speedup = times[fastest]["ms"] / times[name]["ms"] if fastest else None
        met = times[name]["right"] and speedup >= target if speedup and len(present) == len(peers) else None
        rows[name] = {"peer": fastest, "speedup": speedup, "target": target, "met": met}
    return rows


def measure(bench: Bench) -> Results:
    times = time_in_turns(_jobs(bench), bench.device, bench.rounds)
    return {"side": SIDE, "times": times, "rows": compare(times)}
