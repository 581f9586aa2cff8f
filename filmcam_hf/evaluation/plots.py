"""A grid of line charts, as SVG."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from matplotlib import rc_context
from matplotlib.figure import Figure

COLUMNS = 4


@dataclass
class Chart:
    title: str
    x_label: str
    y_label: str
    lines: dict[str, list[tuple[float, float | None]]] = field(default_factory=dict)
    shares: bool = True  # the values lie in [0, 1]


def draw(charts: Sequence[Chart]) -> str:
    columns = min(COLUMNS, len(charts))
    rows = math.ceil(len(charts) / columns)
    # Set names are folder names, not formulas; and the same figures should give the same file.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "filmcam", "font.size": 8}):
        figure = Figure((3.3 * columns, 2.5 * rows), layout="constrained")
        for index, chart in enumerate(charts):
            axes = figure.add_subplot(rows, columns, index + 1)
            axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
            for points in chart.lines.values():
                axes.plot([x for x, _ in points], [math.nan if y is None else y for _, y in points], marker=".")
            if chart.shares:
                axes.set_ylim(-0.03, 1.03)
            axes.grid(alpha=0.3)
            axes.legend(axes.lines, list(chart.lines))
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
