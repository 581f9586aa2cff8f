"""The Markdown of ``filmcam benchmark``."""

from collections.abc import Callable, Iterator

from ..output import Results, number, plain, table

_WRONG = " (wrong result)"
_VERDICTS = {True: "yes", False: "no", None: "not judged"}


def _milliseconds(timing: Results) -> str:
    return number(timing["ms"]) + ("" if timing["right"] else _WRONG)


def _with_range(timing: Results) -> str:
    return f"{_milliseconds(timing)} ({timing['least_ms']:.1f} to {timing['most_ms']:.1f})"


def _beside_peers(peers: Results) -> Iterator[str]:
    times = peers["times"]
    yield f"## Beside the peers, at {peers['side']} x {peers['side']}"
    rows = (
        [
            name,
            _with_range(times[name]),
            row["peer"] or "-",
            _with_range(times[row["peer"]]) if row["peer"] else "-",
            number(row["speedup"], 2),
            f"{row['target']:g}",
            _VERDICTS[row["met"]],
        ]
        for name, row in peers["rows"].items()
    )
    yield table(("call", "ms", "peer", "its ms", "times as fast", "target", "met"), rows)
    if "dwtDct encode" not in times:
        yield "dwtDct was not timed: invisible-watermark is not installed."


def _by_size(interfaces: Results, cell: Callable[[Results], str]) -> str:
    rows = {(name, verb): by_side for name, verbs in interfaces.items() for verb, by_side in verbs.items()}
    sides = sorted({side for by_side in rows.values() for side in by_side}, key=int)
    cells = ([*label, *(cell(row[side]) if side in row else "-" for side in sides)] for label, row in rows.items())
    return table(("interface", "call", *sides), (row for row in cells if set(row[2:]) != {"-"}))


def render(results: Results) -> str:
    setup = ", ".join(f"{name.replace('_', ' ')} {plain(str(value))}" for name, value in results["setup"].items())
    parts = ["# Benchmark", f"Median milliseconds a picture. Setup: {setup}."]
    if "peers" in results:
        parts += _beside_peers(results["peers"])
    if interfaces := results["interfaces"]:
        parts += ["## Milliseconds a picture, by the side in pixels", _by_size(interfaces, _milliseconds)]
        parts += ["## Peak megabytes that a call adds", _by_size(interfaces, lambda each: number(each["peak_mb"], 0))]
    return "\n\n".join(parts)
