"""The Markdown and the charts of ``filmcam evaluate --security``."""

from collections.abc import Iterator

from ..output import Results, number, plain, rate, sweep_table, table
from ..plots import Chart
from .ladder import VISIBLE_PSNR

_ATTACK_HEADER = ("survive every strength over 40 dB", "lost at any", "PSNR of loss, median", "highest")
_ATTACK_HEADER_REST = ("against the cover", "lost but detected", "lost but present", "lowest PSNR tried")
_STATUSES = ("transplanted", "none", "damaged", "verified")


def _attack_cells(attack: Results) -> list[object]:
    return [
        rate(attack["survive_40_db"], attack["images"], attack["survive_40_db_interval"]),
        attack["lost"],
        number(attack["lost_at_psnr_median"]),
        number(max(attack["lost_at_psnr"], default=None)),
        number(attack["lost_at_cover_psnr_median"]),
        attack["lost_but_detected"],
        attack["lost_but_present"],
        number(attack["lowest_psnr_tried_median"]),
    ]


def _set_parts(summary: Results) -> Iterator[str]:
    if summary["unmarked"]:
        yield f"Left out, since no mark reads back from them: {', '.join(map(plain, summary['unmarked']))}."
    if attacks := summary["attacks"]:
        yield "PSNR is against the marked image, and before any crop or turn, unless it says otherwise."
        rows = ([name, *_attack_cells(attack)] for name, attack in attacks.items())
        yield table(("attack", *_ATTACK_HEADER, *_ATTACK_HEADER_REST), rows)
    if forgeries := summary["forgeries"]:
        rows = (
            [
                name,
                rate(each["refused"], each["trials"], each["refused_interval"]),
                *map(each.get, _STATUSES),
                number(each["psnr_median"]),
            ]
            for name, each in forgeries.items()
        )
        yield table(("forgery", "refused", *_STATUSES, "PSNR against the host"), rows)
    for name, variable in (("keys", "key bits right"), ("remarking", "marked again")):
        if summary.get(name):
            yield sweep_table(variable, summary[name])


def _alarm_table(alarms: Results) -> str:
    header = ("input", "decodes", "detected", "authenticated", "least p")
    rows = (
        [kind, *map(each.get, header[1:4]), f"{each['least_p_value']:.2g}", *each["p_value_at_most"].values()]
        for kind, each in (alarms["kinds"] | {"all": alarms}).items()
    )
    return table((*header, *(f"p ≤ {at}" for at in alarms["p_value_at_most"])), rows)


def overview(results: Results) -> str:
    counts, means = results["main"]["counts"], results["main"]["means"]
    figures = [[label, rate(**count)] for label, count in counts.items()]
    figures += [[label, number(mean, 3)] for label, mean in means.items()]
    parts = [table(("all sets together", "result"), figures)] if figures else []
    for name, summary in results["sets"].items():
        parts += [f"## {plain(name)} ({summary['images']} images)", *_set_parts(summary)]
    if surrogate := results.get("surrogate"):
        low, high = surrogate["bit_accuracy_interval"]
        parts.append(
            f"## Surrogate decoder\n\nTrained on {surrogate['training_images']} images, of whose bits it gets "
            f"{surrogate['training_bit_accuracy']:.3f} right. On {surrogate['held_out_bits']} held-out bits: "
            f"{surrogate['bit_accuracy']:.3f} ({low:.3f} to {high:.3f})."
        )
    if alarms := results.get("false_alarms"):
        parts += ["## False alarms", _alarm_table(alarms)]
    return "\n\n".join(parts)


def details(results: Results) -> Iterator[str]:
    for name, summary in results["sets"].items():
        for title, attack in summary["attacks"].items():
            yield f"### {plain(name)}: {title}\n\n{sweep_table(attack['unit'], attack['by_strength'])}"


def charts(results: Results) -> list[Chart]:
    """The share of images that no attempt at a given PSNR or better has beaten."""
    found: dict[str, Chart] = {}
    for name, summary in results["sets"].items():
        for title, attack in summary["attacks"].items():
            losses = attack["lost_at_psnr"]
            lowest = min(attack["lowest_psnr_tried_median"], VISIBLE_PSNR, *losses)
            grid = [half / 2 for half in range(2 * int(lowest), 121)]
            chart = found.setdefault(title, Chart(title, "PSNR against the marked image (dB)", "images that survive"))
            chart.lines[name] = [(at, 1 - sum(loss >= at for loss in losses) / attack["images"]) for at in grid]
    return list(found.values())
