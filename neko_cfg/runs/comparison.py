"""Runs side by side: the keys in which they differ, and their scores."""

from __future__ import annotations

import csv
import io
import os
import re
import statistics
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..config.errors import ConfigError, suggest
from .folder import RunFolder
from .storage import DamagedError, to_json
from .summary import Curve, Ranking, Summary, is_number
from .wording import aligned, format_value

REPEATING_KEYS = ("seed", "fold")

_WIDEST_CELL = 40
_ABSENT = object()
# A spreadsheet would run the first kind of text as a formula, and turn the others into a number, a date or a truth.
_NOT_READ_AS_TEXT = re.compile(r"\s*[=+\-@]|[\t\r\n]|[\d\s.,:/%$eE+-]*\d[\s%.]*\Z|(?i:true|false)\Z")


class Score(NamedTuple):
    mean: Any  # of one run, its value
    spread: float | None = None  # the sample standard deviation of several

    def __str__(self) -> str:
        mean = "nan" if self.mean is None else format_value(self.mean)
        return mean if self.spread is None else f"{mean} ± {self.spread:.2g}"


class Row(NamedTuple):
    """One run, or several that differ only in their seeds or folds. Those keys then hold a list."""

    settings: dict[str, Any]
    status: str
    scores: dict[str, Score]
    runs: list[Summary]


class Comparison:
    """`rows` have the differing `keys` and the `scores`. Printing it gives the table.

    A `ranking` orders the rows, best first. `statuses` replace those of the runs, by folder.
    """

    def __init__(
        self, runs: list[Summary], ranking: Ranking | None = None, statuses: Mapping[Path, str] | None = None
    ) -> None:
        self.notes = [f"The config of {run.folder} no longer loads." for run in runs if run.settings is None]
        self._statuses = statuses or {}
        self._rankings = [ranking] if ranking else list(dict.fromkeys(run.ranking for run in runs if run.ranking))
        self.keys = _differing([run.settings for run in runs if run.settings is not None])
        self.rows = [self._row(group) for group in self._groups(runs)]
        names = dict.fromkeys(name for row in self.rows for name in row.scores)
        self.scores = sorted(names, key=lambda name: name.startswith("best "))
        if ranking:
            self.rows.sort(key=lambda row: ranking.cost(_ranked_by(row, ranking)))

    def _groups(self, runs: list[Summary]) -> list[list[Summary]]:
        repeating = [key for key in self.keys if key.rpartition(".")[2] in REPEATING_KEYS]
        others = [key for key in self.keys if key not in repeating]
        rows: list[dict[str, Summary]] = []  # in each, the runs by their seeds and folds
        by_settings: dict[str, list[dict[str, Summary]]] = {}
        for run in runs:
            if run.settings is None or run.status != "finished":
                rows.append({"": run})
                continue
            alike, seeds = by_settings.setdefault(_values(run.settings, others), []), _values(run.settings, repeating)
            if all(seeds in row for row in alike):  # a second run of one seed is no further sample
                alike.append({})
                rows.append(alike[-1])
            next(row for row in alike if seeds not in row)[seeds] = run
        return [list(row.values()) for row in rows]

    def _row(self, runs: list[Summary]) -> Row:
        settings = {}
        for key in self.keys:
            values = {repr(run.settings[key]): run.settings[key] for run in runs if key in (run.settings or ())}  # type: ignore[index]
            if values:
                settings[key] = list(values.values()) if len(values) > 1 else next(iter(values.values()))
        each = [run.scores | self._best_scores(run) for run in runs]
        names = dict.fromkeys(name for scores in each for name in scores)
        statuses = {self._statuses.get(run.folder.path, run.status) for run in runs}
        status = statuses.pop() if len(statuses) == 1 else "finished"
        return Row(settings, status, {name: _pooled([scores.get(name) for scores in each]) for name in names}, runs)

    def _best_scores(self, run: Summary) -> dict[str, Any]:
        wanted = [each for each in self._rankings if each.metric in run.scores and not run.has_returned(each.metric)]
        if run.ranking in wanted:  # else another run's opposite direction could take its place
            wanted.append(run.ranking)
        return {f"best {ranking.metric}": run.best(ranking) for ranking in dict.fromkeys(reversed(wanted))}

    def __str__(self) -> str:
        keys = self._telling_keys()
        names = dict(zip(keys, _short_names(keys), strict=True))
        has_status = bool(self._statuses) or any(row.status != "finished" for row in self.rows)
        table = [[*names.values(), *["status"] * has_status, *self.scores, "folder"]]
        cells = {key: _cells([row.settings.get(key, _ABSENT) for row in self.rows]) for key in keys}
        for index, row in enumerate(self.rows):
            scores = [_clipped(str(row.scores.get(name, ""))) for name in self.scores]
            table.append([*(cells[key][index] for key in keys), *[row.status] * has_status, *scores, _where(row)])
        return "\n".join([aligned(table), *self.notes])

    def _telling_keys(self) -> list[str]:
        """Without those that come and go with the call above them, such as the momentum of only one optimizer."""
        shown: list[str] = []
        for key in self.keys:
            calls = [above for above in shown if key.startswith((f"{above}.", f"{above}["))]
            is_everywhere = all(key in row.settings for row in self.rows)
            kinds, with_key = ({_values(row.settings, keys) for row in self.rows} for keys in (calls, [*calls, key]))
            if is_everywhere or not calls or len(kinds) < len(with_key):
                shown.append(key)
        return shown

    def to_json(self) -> str:
        """A list with an object for each row."""
        rows = [
            dict(
                settings=row.settings,
                status=row.status,
                scores={name: score.mean for name, score in row.scores.items()},
                spreads={name: score.spread for name, score in row.scores.items() if score.spread is not None},
                folders=[str(run.folder) for run in row.runs],
            )
            for row in self.rows
        ]
        return to_json(rows, indent=1) + "\n"

    def to_csv(self) -> str:
        """Text that a spreadsheet would not read as text gets an apostrophe before it."""
        spread = [
            name for name in self.scores if any(row.scores.get(name, _NONE).spread is not None for row in self.rows)
        ]
        table: list[list[Any]] = [
            [*self.keys, "status", *self.scores, *(f"{name} spread" for name in spread), "runs", "folder"]
        ]
        for row in self.rows:
            cells = [*(row.settings.get(key, "") for key in self.keys), row.status]
            cells = ["None" if cell is None else cell for cell in cells]
            cells += [row.scores.get(name, _NONE).mean for name in self.scores]
            cells += [row.scores.get(name, _NONE).spread for name in spread]
            table.append([*cells, len(row.runs), "; ".join(str(run.folder) for run in row.runs)])
        text = io.StringIO()
        csv.writer(text).writerows([list(map(_for_spreadsheet, cells)) for cells in table])
        return text.getvalue()

    def plot(self) -> Any:
        """A Pillow image with a chart for each logged score, and in it a line for each row: the mean of its runs."""
        from .plot import plot_overlay

        keys = self._telling_keys()
        cells = [_cells([row.settings.get(key, _ABSENT) for row in self.rows]) for key in keys]
        lines = []
        for index, row in enumerate(self.rows):
            pairs = (f"{name}={column[index]}" for name, column in zip(_short_names(keys), cells, strict=True))
            label = " ".join(pair for pair in pairs if not pair.endswith("=")) or _where(row)
            lines.append((label, _mean_curves(row.runs, self.scores)))
        if not any(curves for _, curves in lines):
            raise ConfigError("these runs have logged no curve.", fix="in a script, call run.log(values, step=...).")
        return plot_overlay(lines)


_NONE = Score(None)


def compare(*runs: Any, maximize: str | None = None, minimize: str | None = None) -> Comparison:
    """Compare run folders, and those inside other folders, such as a sweep's. Print the result for the table.

    `maximize` or `minimize` names a score by which to order the rows, and whose best value to show.
    """
    ranking, summaries, notes = Ranking.chosen(maximize, minimize), [], []
    for path in dict.fromkeys(found for run in runs for found in _run_folders(run)):
        try:
            summary = Summary(RunFolder(path))
            summary.scores  # noqa: B018  (reading them finds any damage)
            summaries.append(summary)
        except DamagedError as damage:
            notes.append(f"Left out: {damage}")
    if not summaries:
        raise ConfigError(" ".join(["there is no run to compare.", *notes]), fix="give run folders, or a sweep's.")
    if ranking:
        require_score(ranking.metric, summaries)
    comparison = Comparison(summaries, ranking)
    comparison.notes += notes
    return comparison


def require_score(metric: str, runs: list[Summary]) -> None:
    known = {name: None for run in runs for name in run.scores}
    if metric not in known:
        fix = suggest(metric, known) or "return it from the script, or log it."
        raise ConfigError(f"no run has the score {metric!r}.", fix=fix)


def _run_folders(given: Any) -> Iterator[Path]:
    if isinstance(given, (list, tuple)):
        yield from (found for each in given for found in _run_folders(each))
        return
    top = Path(getattr(given, "path", given)).expanduser()
    if not top.is_dir():
        raise ConfigError(f"{top} is not a folder.", fix="give run folders, or folders that hold some.")
    for folder, inner, files in os.walk(top.resolve()):
        inner.sort(key=_natural_order)
        if "run.json" in files:
            inner.clear()
            yield Path(folder)


def _natural_order(name: str) -> list[Any]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]+)", name))]


def _values(settings: Mapping[str, Any], keys: Iterable[str]) -> str:
    """As text, since to Python 1 and True are equal."""
    return repr([settings.get(key, _ABSENT) for key in keys])


def _differing(all_settings: list[dict[str, Any]]) -> list[str]:
    first = all_settings[0] if all_settings else {}
    found = {
        key
        for settings in all_settings
        for key in settings.keys() | first.keys()
        if (value := settings.get(key, _ABSENT)) != (other := first.get(key, _ABSENT)) or type(value) is not type(other)
    }
    return list(dict.fromkeys(key for settings in all_settings for key in settings if key in found))


def _pooled(values: list[Any]) -> Score:
    """A run that has no number, as after a NaN, leaves its row without a mean."""
    if len(values) > 1 and all(map(is_number, values)):
        return Score(statistics.fmean(values), statistics.stdev(values))
    if all(value == values[0] for value in values):
        return Score(values[0])
    return Score(None if any(map(is_number, values)) else values)


def _ranked_by(row: Row, ranking: Ranking) -> float | None:
    score = row.scores.get(f"best {ranking.metric}") or row.scores.get(ranking.metric, _NONE)
    return score.mean if is_number(score.mean) else None


def _mean_curves(runs: list[Summary], names: list[str]) -> dict[str, Curve]:
    """At the steps that all the runs have."""
    points: dict[str, dict[float, list[float]]] = {name: {} for name in names}
    for run in runs:
        records = run.folder.metrics()
        for name, values in points.items():
            for step, value in {record["step"]: record[name] for record in records if name in record}.items():
                if is_number(value):
                    values.setdefault(step, []).append(value)
    curves = {
        name: [(step, sum(found) / len(runs)) for step, found in values.items() if len(found) == len(runs)]
        for name, values in points.items()
    }
    return {name: curve for name, curve in curves.items() if curve}


def _short_names(keys: list[str]) -> list[str]:
    """The last two steps of each key, where those tell it from the rest. A module's path stays whole."""
    ends = [key if key.endswith(".py") else ".".join(key.split(".")[-2:]) for key in keys]
    return [end if ends.count(end) == 1 else key for key, end in zip(keys, ends, strict=True)]


def _cells(values: list[Any]) -> list[str]:
    """A column's values, each as short as it can be while those that differ look different."""
    whole = [
        "" if value is _ABSENT else ",".join(map(str, value)) if type(value) is list else str(value) for value in values
    ]
    if len(set(whole)) < len(set(map(repr, values))):  # as with 1 and "1"
        whole = [repr(value) if type(value) is str else text for value, text in zip(values, whole, strict=True)]
    short = [
        _clipped(re.sub(r"\A(?:mindspore|neko_cfg|torch|sklearn)(?:\.\w+)*\.(\w+)\Z", r"\1", text)) for text in whole
    ]
    return short if len(set(short)) == len(set(whole)) else whole


def _clipped(text: str) -> str:
    half = _WIDEST_CELL // 2
    return text if len(text) <= _WIDEST_CELL else f"{text[: half - 3]}...{text[-half:]}"


def _where(row: Row) -> str:
    return f"{row.runs[0].folder}{f' and {len(row.runs) - 1} more' * (len(row.runs) > 1)}"


def _for_spreadsheet(cell: Any) -> Any:
    cell = to_json(cell) if isinstance(cell, (list, dict)) else cell
    return f"'{cell}" if type(cell) is str and _NOT_READ_AS_TEXT.match(cell) else cell
