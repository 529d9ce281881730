"""A run's curves as a picture. Pillow draws it in less time than matplotlib takes to import."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

_WIDTH, _HEIGHT, _LEFT, _EDGE = 480, 300, 64, 32
_COLOURS = {"train": "#1f6fb4", "eval": "#d9541e"}
_COLUMNS, _MOST_CHARTS = 3, 12

Curve = list[tuple[float, float]]


def plot_curves(records: list[dict[str, Any]]) -> Image.Image:
    """One chart for each quantity, with its training and evaluation curves together."""
    charts: dict[str, dict[str, Curve]] = {}
    for record in records:
        for key, value in record.items():
            group, _, name = key.partition("/")
            if group in _COLOURS and isinstance(value, (int, float)):
                charts.setdefault(name, {}).setdefault(group, []).append((record["step"], value))
    shown = list(charts.items())[:_MOST_CHARTS] or [("", {})]
    columns = 2 if len(shown) == 4 else min(len(shown), _COLUMNS)
    sheet = Image.new("RGB", (columns * _WIDTH, math.ceil(len(shown) / columns) * _HEIGHT), "white")
    for index, (name, curves) in enumerate(shown):
        if curves:
            sheet.paste(_chart(name, curves), (index % columns * _WIDTH, index // columns * _HEIGHT))
    return sheet


def _chart(name: str, curves: dict[str, Curve]) -> Image.Image:
    chart = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    draw = ImageDraw.Draw(chart)
    points = np.array([point for curve in curves.values() for point in curve])
    steps, values = _ticks(0, points[:, 0].max()), _ticks(points[:, 1].min(), points[:, 1].max())

    def position(step: float, value: float) -> tuple[float, float]:
        across = np.interp(step, steps[[0, -1]], (_LEFT, _WIDTH - _EDGE))
        return float(across), float(np.interp(value, values[[0, -1]], (_HEIGHT - _EDGE, _EDGE)))

    for value in values:
        left, top = position(0, value)
        draw.line([(left, top), (_WIDTH - _EDGE, top)], "#dddddd")
        draw.text((left - 6, top), f"{value:.4g}", "black", anchor="rm")
    for step in steps:
        draw.text((position(step, 0)[0], _HEIGHT - _EDGE + 6), f"{step:.10g}", "black", anchor="mt")
    draw.text((_LEFT - 20, _HEIGHT - _EDGE + 6), "step", "black", anchor="rt")
    for index, (group, curve) in enumerate(curves.items()):
        line = [position(*point) for point in curve]
        draw.line(line, _COLOURS[group], width=2)
        draw.ellipse([line[-1][0] - 3, line[-1][1] - 3, line[-1][0] + 3, line[-1][1] + 3], _COLOURS[group])
        draw.text((_LEFT + index * 190, 10), f"{group}/{name}", _COLOURS[group], font_size=13)
    return chart


def _ticks(low: float, high: float) -> Any:
    """Round values, evenly spaced, that span the range."""
    rough = (high - low or abs(high) or 1) / 5
    unit = 10 ** math.floor(math.log10(rough))
    gap = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.floor(low / gap)
    return np.arange(first, max(math.ceil(high / gap), first + 1) + 1) * gap
