"""The Markdown and the charts of ``filmcam evaluate``."""

from collections.abc import Iterator

from .output import Results, number, plain, rate, sweep_table, table
from .plots import Chart
from .sweeps import SWEEP_EDIT

_TALLY_HEADER = ("exact payload", "detected", "called transplanted", "raw bits", "SNR", "capacity (bits)")
_SWEEP_TITLES = {
    "edited_removal": ("Removal from edited copies (shares, and mean PSNR against the edited cover)", "edit"),
    "strength_sweep": (f"Strength (the edit is `{SWEEP_EDIT}`)", "levels from the image's own"),
    "rounds_sweep": ("Rounds of removal (mean PSNR against the cover)", "rounds"),
}


def describe_run(results: Results) -> str:
    settings = results["settings"]
    skipped = "".join(f"\n\nSkipped {plain(name)}: {plain(reason)}" for name, reason in results["skipped"].items())
    return (
        f"Model `{results['model_type']}`, {settings['payload_bytes']}-byte payloads, strength "
        f"`{settings['strength']}`, seed {settings['seed']}. Intervals are at 95%. Sweeps, removal from edited copies "
        f"and the slow attacks take up to {settings['sample']} images of each set.{skipped}"
    )


def _tally_cells(tally: Results) -> list[object]:
    return [
        rate(tally["exact"], tally["trials"], tally["exact_interval"]),
        rate(tally["detected"], tally["trials"], tally["detected_interval"]),
        tally["transplanted"],
        number(tally["bit_accuracy"], 3),
        number(tally["snr_median"], 0),
        number(tally["capacity_bits_median"], 0),
    ]


def _methods(results: Results) -> Iterator[tuple[str, Results]]:
    for name, summary in results["sets"].items():
        yield name, summary
        for peer, theirs in summary.get("peers", {}).items():
            yield f"{name}, {peer}", theirs


def _mean(summary: Results, name: str, digits: int) -> str:
    bounds = summary[f"{name}_interval"]
    return number(summary[name], digits) + (f" ± {(bounds[1] - bounds[0]) / 2:.{digits}f}" if bounds else "")


def overview(results: Results) -> str:
    """The part that the command prints too."""
    if "raw_bits" in results and not results["sets"]:
        return _raw_bits(results["raw_bits"])
    quality, survival = [], []
    for name, summary in _methods(results):
        means = [_mean(summary, *each) for each in (("psnr", 2), ("ssim", 4), ("smooth_area_error", 2), ("lpips", 4))]
        removed = rate(summary["removed"], summary["images"]) if "removed" in summary else "-"
        removal = number(summary.get("removal_psnr_median"))
        quality.append([plain(name), summary["images"], summary["unmarked"], *means, removed, removal])
        survival += [[plain(name), group, *_tally_cells(tally)] for group, tally in summary["groups"].items()]
    header = ("set", "images", "not marked", "PSNR", "SSIM", "smooth-area error", "LPIPS", "removed", "removal PSNR")
    parts = [table(header, quality)]
    if survival:
        parts.append(table(("set", "edits", *_TALLY_HEADER), survival))
    if "lpips" not in results["groups"]:
        parts.append("LPIPS was not measured: it needs the `lpips` group, which downloads VGG-16.")
    if "raw_bits" in results:
        parts.append(_raw_bits(results["raw_bits"]))
    return "\n\n".join(parts)


def _flattened(values: Results, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}, ")
        else:
            yield plain(f"{prefix}{name}"), f"{value:.4g}" if isinstance(value, float) else plain(str(value))


def _raw_bits(by_set: Results) -> str:
    return table(("raw bits, without the frame", "value"), _flattened(by_set))


def details(results: Results) -> Iterator[str]:
    for name, summary in _methods(results):
        yield f"## {plain(name)}"
        for group, tally in summary["groups"].items():
            rows = ([edit, *_tally_cells(each)] for edit, each in tally["edits"].items())
            yield table((group, *_TALLY_HEADER), rows)
        for sweep, (title, variable) in _SWEEP_TITLES.items():
            if points := summary.get(sweep):
                yield f"### {title}\n\n{sweep_table(variable, points)}"


def charts(results: Results) -> list[Chart]:
    found: dict[str, Chart] = {}

    def add(chart: Chart, line: str, x: float, y: float | None) -> None:
        found.setdefault(chart.title, chart).lines.setdefault(line, []).append((x, y))

    for name, summary in _methods(results):
        for edit, tally in summary["groups"].get("waves", {}).get("edits", {}).items():
            kind, _, strength = edit.partition("=")
            add(Chart(f"WAVES {kind}", kind, "exact payloads"), name, float(strength), tally["exact"] / tally["trials"])
        for group, tally in summary["groups"].items() if "removed" in summary else ():
            capacities = sorted(each["capacity_bits_median"] or 0 for each in tally["edits"].values())
            for rank, bits in enumerate(capacities, 1):
                add(Chart(f"Capacity, {group}", "edits, hardest first", "bits", shares=False), name, rank, bits)
        for row in summary.get("strength_sweep", {}).values():
            for line, column in ((SWEEP_EDIT, "edited_bit_accuracy"), ("removed", "removed_bit_accuracy")):
                add(Chart("Strength", "PSNR (dB)", "raw bit accuracy"), f"{name}, {line}", row["psnr"], row[column])
        for rounds, row in summary.get("rounds_sweep", {}).items():
            for key in ("right", "wrong"):
                chart = Chart("Removal", "rounds", "PSNR against the cover (dB)", shares=False)
                add(chart, f"{name}, {key} key", int(rounds), row[f"{key}_key_psnr"])
    return list(found.values())
