"""A table as a source."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...runs.inputs import began_in_format_1, outside_fact
from ..digests import row_digests
from ..errors import DataError
from ..fitted import Fitted
from ..sources import ArraySource, Sample, Source
from ..task import TrainedRun
from .cells import MISSING, starts_like_a_number
from .encoding import MOST_CATEGORIES, Columns, Encoder, fitted_columns
from .features import CATEGORY, Features
from .reading import read_pieces
from .task import RowsTask

if TYPE_CHECKING:
    from .table import Column, Table

_ROW_NUMBERS = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")  # as pandas names them; R leaves the name empty
_TOTAL = re.compile(r"((grand )?totals?|合计|总计):?", re.IGNORECASE)
_FEW_VALUES = 10


class TableSource(Fitted, Source):
    """The rows of a CSV, Parquet or JSON Lines file or of a DataFrame, as the entries `input` and `label`.

    Columns are given by name or position. The label is the `target`: a class if it is text or with `classify=True`,
    else a quantity. With `classify=None`, two whole numbers are classes too, and a few more are refused as unclear.
    The input is the `features`, by default all other columns but those to `ignore`. Text is a category, and so are the
    `categorical` columns. Categories, the means that stand in for missing numbers and, with `scale`, each number's
    mean and standard deviation are fitted on the training rows.

    A row with no target is refused, or left out with `skip_unlabelled`. `header` says whether a CSV file has one.
    `verbatim` takes classes as they are written, even "NA" or two spellings of a word, and keeps a column that looks
    like pandas' row numbers and a row that looks like a total.
    """

    is_stacked = True

    def __init__(
        self,
        path: Any,
        target: str | int = -1,
        features: Sequence[str | int] | None = None,
        classify: bool | None = False,
        *,
        ignore: Sequence[str | int] | None = None,
        categorical: Sequence[str | int] | None = None,
        scale: bool = False,
        skip_unlabelled: bool = False,
        header: bool | None = None,
        verbatim: bool = False,
    ) -> None:
        from .table import joined

        verbatim = verbatim or began_in_format_1()  # its network has those columns and classes
        self._data, self._target, self._header, self._scale = path, target, header, scale
        self._skips, self._no_label = skip_unlabelled, ("",) if verbatim else MISSING
        self._encoder: Encoder | None = None
        answers: list[Table] = []
        for piece in self._pieces():
            if not answers:
                self.target = piece.name(target)
                self._features = Features(self._kinds(piece, features, ignore, categorical, verbatim))
                self.task = TableTask(self.target, None if piece.has_header else piece.names)
            self._features.add(piece)
            answers.append(piece.only(target))
        self._answers = joined(answers)
        # A column that is added after the run began must not make its rows look new, which would split them anew.
        self._identifying = outside_fact(f"the features for {self.target}", lambda: list(self._features.kinds))
        if not verbatim:
            _refuse_total(piece)
        self.classes, self.labels = _labels(self._answers, classify, verbatim)

    def _pieces(self) -> Iterator[Table]:
        has_rows = False
        for piece in read_pieces(self._data, self._header, [self._target] if isinstance(self._target, str) else []):
            if (is_unlabelled := piece.is_in(self._target, self._no_label)).any():
                if not self._skips:
                    fix = "Fill it in, or leave such rows out with skip_unlabelled=True."
                    raise piece.error(is_unlabelled.argmax(), self._target, f"is a missing target. {fix}")
                piece = piece.take(np.flatnonzero(~is_unlabelled))
            if len(piece):
                has_rows = True
                yield piece
        if not has_rows:
            raise DataError(f"{piece.origin} has no value in column {piece.name(self._target)!r}.")

    def _kinds(self, table: Table, features: Any, ignore: Any, categorical: Any, verbatim: bool) -> dict[str, Any]:
        chosen, ignored, categories = (_names(table, columns) for columns in (features, ignore, categorical))
        if self.target in chosen and not verbatim:
            raise DataError(f"{self.target!r} is the target, so it cannot be among the features.")
        others = (name for name in table.names if name != self.target and name)
        chosen = chosen or [name for name in others if verbatim or not _ROW_NUMBERS.fullmatch(name)]
        if not (kinds := {name: CATEGORY if name in categories else None for name in chosen if name not in ignored}):
            raise DataError(f"{table.origin} has no column to learn {self.target!r} from.")
        return kinds

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Any) -> Sample:
        return {"input": self._encoding[index], "label": self.labels[index]}

    @property
    def arrays(self) -> Sample:
        """All samples, stacked."""
        return self[:]

    @property
    def input_names(self) -> list[str]:
        """What each number of the input is, such as "weight" or "colour=red"."""
        return self._encoding.names

    @property
    def _encoding(self) -> Encoder:
        if self._encoder is None:  # used by itself, it has no training part
            self.fit(np.arange(len(self)))
        assert self._encoder
        return self._encoder

    def name(self, index: int) -> str:
        return self._answers.where(index)

    def column(self, name: str) -> Any:
        from .table import joined

        if name == "label":
            return self.labels
        return joined([piece.only(name) for piece in self._pieces()]).comparable(name)

    def digests(self) -> Any:
        size = max(1, 2**20 // len(self._features.kinds))
        starts = range(0, len(self), size)
        parts = (self._features.identities(slice(row, row + size), self._identifying) for row in starts)
        return np.concatenate([row_digests([part]) for part in parts])

    def fit(self, training: Any) -> None:
        self._use(fitted_columns(self._features, training, self._scale))
        self.note = " ".join(
            f"Column {name!r} has {len(codes):,} different texts. All but {kept} count as missing."
            for name, codes in self._features.codes.items()
            if len(codes) > MOST_CATEGORIES and name in self._columns
            if (kept := len(self._columns[name]["categories"])) < len(codes)
        )

    def state_dict(self) -> dict[str, Any]:
        return {"target": self.target, "columns": self._columns}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Columns are found by their names, and read as the kind that they were in training."""
        if not self._answers.has(state["target"]):
            problem = (
                f"the target of {self._answers.origin} is {self.target!r}, and was {state['target']!r} in training."
            )
            raise DataError(f"{problem} Pass target={state['target']!r}, with the column named alike in both.")
        kinds = {name: column["kind"] for name, column in state["columns"].items()}
        if not kinds.items() <= self._features.kinds.items():
            self._features = Features(kinds)
            for piece in self._pieces():
                self._features.add(piece)
        self._use(state["columns"])

    def _use(self, columns: Columns) -> None:
        self._columns, self._encoder = columns, Encoder(columns, self._features)


def _names(table: Table, columns: Column | Sequence[Column] | None) -> list[str]:
    return [table.name(column) for column in ([columns] if isinstance(columns, (str, int)) else columns or ())]


def _labels(answers: Table, classify: bool | None, verbatim: bool) -> tuple[list[str] | None, Any]:
    if not classify and not answers.is_categorical(0):
        try:
            numbers = answers.numbers(0)
        except DataError as error:
            if any(map(starts_like_a_number, answers.distinct(0)[0])):
                raise DataError(f"{error.problem} If the column holds classes, pass classify=True.") from None
        else:
            if np.isnan(numbers).any():
                raise answers.error(np.isnan(numbers).argmax(), 0, "is not a plain number. Correct it.")
            values = np.unique(numbers)
            if classify is False or len(values) > _FEW_VALUES or (values % 1).any():
                return None, numbers[:, None]
            if len(values) != 2:
                listed = ", ".join(f"{value:.0f}" for value in values)
                problem = f"column {answers.names[0]!r} holds only {listed}, which may be classes or a quantity."
                raise DataError(f"{answers.origin}: {problem} Say which, with classify=True or classify=False.")
    return answers.classes(0, verbatim)


def _refuse_total(last: Table) -> None:
    """A spreadsheet's row of sums would be learnt as one huge sample."""
    for column, cell in enumerate(last.take([len(last) - 1]).arrow.columns[:3]):
        if _TOTAL.fullmatch(word := str(cell[0].as_py()).strip()) and last.is_in(column, [word]).sum() == 1:
            raise last.error(len(last) - 1, column, "marks a row of totals. Remove the row, or pass verbatim=True.")


@dataclasses.dataclass
class TableTask(RowsTask):
    target: str
    positions: list[str] | None = None  # the columns of a training file that had no header

    batch_size = 1024

    def header(self, run: TrainedRun) -> tuple[bool | None, Sequence[str]]:
        return (False, ()) if self.positions else (None, list(run.fitted["TableSource"]["columns"]))

    def samples(self, table: Table, run: TrainedRun) -> Source:
        if self.positions and not table.has_header and len(table.names) != len(self.positions):
            names = [name for name in self.positions if name != self.target]
            if len(table.names) != len(names):
                problem = f"{table.origin} has {len(table.names)} columns, and no names to match them by."
                raise DataError(f"{problem} Give the {len(self.positions)} of training, or all but the target.")
            table = dataclasses.replace(table, arrow=table.arrow.rename_columns(names))
        columns = run.fitted["TableSource"]["columns"]
        features = Features({name: column["kind"] for name, column in columns.items()})
        features.add(table)
        encoder = Encoder(columns, features)
        for name, words in encoder.unseen.items():
            if words:
                run.note(
                    f"{name!r} has categories that training did not, such as {words[0]!r}; they count as missing.", name
                )
        return ArraySource(input=encoder[:])
