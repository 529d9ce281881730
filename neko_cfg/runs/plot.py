"""Curves as a picture. Pillow draws it in less time than matplotlib takes to import."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..config.extras import require
from .summary import Curve

Image, ImageDraw = (require(f"PIL.{name}", "A plot", "pillow") for name in ("Image", "ImageDraw"))

_WIDTH, _HEIGHT, _LEFT, _EDGE, _LEGEND_LINE = 480, 300, 64, 32, 18
_PALETTE = [
    "#1f6fb4",
    "#d9541e",
    "#2b9348",
    "#8a4fbf",
    "#c9a000",
    "#17a5b8",
    "#d6479b",
    "#7a5230",
    "#222222",
    "#8fb339",
]
_COLOURS, _GREY = dict(zip(("train", "eval"), _PALETTE, strict=False)), "#c4c4c4"
_COLUMNS, _MOST_CHARTS = 3, 12


class _Chart(NamedTuple):
    titles: list[tuple[str, str]]  # each with its colour
    curves: list[tuple[Curve, str]]


def plot_curves(records: list[dict[str, Any]]) -> Any:
    """One chart for each quantity of a run, with its training and evaluation curves together."""
    quantities: dict[str, dict[str, Curve]] = {}
    for record in records:
        for key, value in record.items():
            group, _, name = key.partition("/")
            if group in _COLOURS and isinstance(value, (int, float)):
                quantities.setdefault(name, {}).setdefault(group, []).append((record["step"], value))
    return _sheet(
        [
            _Chart([(f"{g}/{name}", _COLOURS[g]) for g in curves], [(curves[g], _COLOURS[g]) for g in curves])
            for name, curves in quantities.items()
        ]
    )


def plot_overlay(lines: list[tuple[str, dict[str, Curve]]]) -> Any:
    """One chart for each quantity, with a line for each label. Past the palette's end they are grey, and unnamed."""
    colours = _PALETTE + [_GREY] * len(lines)
    charts: dict[str, _Chart] = {}
    for (_, curves), colour in zip(lines, colours, strict=False):
        for name, curve in curves.items():
            charts.setdefault(name, _Chart([(name, "black")], [])).curves.insert(0, (curve, colour))
    labels = [label for label, _ in lines[: len(_PALETTE)]]
    labels += [f"{len(lines) - len(labels)} more"] * (len(lines) > len(labels))
    sheet = _sheet(list(charts.values()), below=(len(labels) + 1) * _LEGEND_LINE)
    draw = ImageDraw.Draw(sheet)
    for index, (label, colour) in enumerate(zip(labels, colours, strict=False)):
        middle = sheet.height - (len(labels) - index) * _LEGEND_LINE
        draw.line([(_EDGE, middle), (_LEFT - 8, middle)], colour, width=3)
        draw.text((_LEFT, middle), " ".join(label.split()), "black", anchor="lm", font_size=13)
    return sheet


def _sheet(charts: list[_Chart], below: int = 0) -> Any:
    shown = charts[:_MOST_CHARTS]
    columns = 2 if len(shown) == 4 else min(len(shown) or 1, _COLUMNS)
    sheet = Image.new("RGB", (columns * _WIDTH, math.ceil((len(shown) or 1) / columns) * _HEIGHT + below), "white")
    for index, chart in enumerate(shown):
        sheet.paste(_drawn(chart), (index % columns * _WIDTH, index // columns * _HEIGHT))
    return sheet


def _drawn(chart: _Chart) -> Any:
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    draw = ImageDraw.Draw(picture)
    all_steps, all_values = zip(*(point for curve, _ in chart.curves for point in curve), strict=True)
    steps, values = _ticks(0, max(all_steps)), _ticks(min(all_values), max(all_values))

    def position(step: float, value: float) -> tuple[float, float]:
        across, up = step / steps[-1], (value - values[0]) / (values[-1] - values[0])
        return _LEFT + across * (_WIDTH - _EDGE - _LEFT), _HEIGHT - _EDGE - up * (_HEIGHT - 2 * _EDGE)

    for value in values:
        left, top = position(0, value)
        draw.line([(left, top), (_WIDTH - _EDGE, top)], "#dddddd")
        draw.text((left - 6, top), f"{value:.4g}", "black", anchor="rm")
    for step in steps:
        draw.text((position(step, 0)[0], _HEIGHT - _EDGE + 6), f"{step:.10g}", "black", anchor="mt")
    draw.text((_LEFT - 20, _HEIGHT - _EDGE + 6), "step", "black", anchor="rt")
    for curve, colour in chart.curves:
        line = [position(*point) for point in curve]
        draw.line(line, colour, width=2)
        draw.ellipse([line[-1][0] - 3, line[-1][1] - 3, line[-1][0] + 3, line[-1][1] + 3], colour)
    for index, (title, colour) in enumerate(chart.titles):
        draw.text((_LEFT + index * 190, 10), title, colour, font_size=13)
    return picture


def _ticks(low: float, high: float) -> list[float]:
    """Round values, evenly spaced, that span the range."""
    is_flat = math.isclose(low, high, rel_tol=1e-12, abs_tol=1e-300)
    rough = (abs(high) or 1 if is_flat else high - low) / 5
    unit = 10 ** math.floor(math.log10(rough))
    gap = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.floor(low / gap)
    return [index * gap for index in range(first, max(math.ceil(high / gap), first + 1) + 1)]
