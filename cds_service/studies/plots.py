"""Plots for a report, as images that go inside it."""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from msgspec.structs import astuple

from cvd_studies.estimates import Estimate

BLUE, ORANGE, GREY = "#1f5c99", "#c25e00", "#8a939c"

_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.hashsalt": "heartcards",  # the same data give the same file
    "text.parse_math": False,  # a column's name is text
}
_SVG_DPI = 72
_ACROSS = 4  # panels in a row of a grid


class Plots(dict[str, str]):
    """Images by name, as data URLs."""

    @contextmanager
    def draw(
        self, name: str, rows: int = 1, columns: int = 1, height: float = 3, **sharing: Any
    ) -> Iterator[list[Any]]:
        with matplotlib.rc_context(_STYLE):
            figure = Figure((8, height), dpi=_SVG_DPI)
            FigureCanvasSVG(figure)
            yield list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
            ConstrainedLayoutEngine().execute(figure)  # left to savefig, all is drawn twice
            image = io.BytesIO()
            figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
        self[name] = "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()

    @contextmanager
    def grid(
        self, name: str, count: int, label: str, row_height: float, **sharing: Any
    ) -> Iterator[list[Any]]:
        """So many small panels, with the label at the left of each row."""
        rows = math.ceil(count / _ACROSS)
        with self.draw(name, rows, _ACROSS, row_height * rows, **sharing) as panels:
            for panel in panels[::_ACROSS]:
                panel.set_ylabel(label)
            for panel in panels[count:]:
                panel.remove()
            yield panels[:count]


def plot_estimates(
    panel: Any, places: Sequence[float], estimates: Sequence[Estimate], colour: str, **style: Any
) -> None:
    values, lows, highs = zip(*map(astuple, estimates), strict=True)
    panel.vlines(places, lows, highs, colour, linewidth=1)
    panel.plot(places, values, "o", color=colour, **style)
