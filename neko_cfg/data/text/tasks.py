"""Predicting with a run that was trained on texts: their classes, or how they go on."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..errors import DataError
from ..files import file_names
from ..pad import Pad
from ..sources import Source
from ..tables.task import RowsTask
from ..task import Decoded, Piece, RawSamples, Task, TrainedRun
from .bucket import LengthBucket, OwnLengthBucket
from .files import TEXT_SUFFIXES, is_plain_text, numbered_lines, read_text

if TYPE_CHECKING:
    from ..bucket import Bucket
    from ..dataset import BaseDataset
    from ..tables.delimited import Header
    from ..tables.table import Table

_PIECE = 4096  # texts


def header_for(columns: Sequence[str | int]) -> tuple[Header, Sequence[str]]:
    """What `read_pieces` is told of a table with these columns. Positions are for one that has no header."""
    if all(map(_is_position, columns)):
        return _begins_with_positions, []
    return None, [column for column in columns if isinstance(column, str)]


def _is_position(column: str | int) -> bool:
    """An override gives it as text, which is also the name of that column in a table with no header."""
    return isinstance(column, int) or column.isdecimal()


def _begins_with_positions(rows: list[list[str]]) -> bool:
    """As pandas heads the columns that have no names."""
    names = list(filter(None, rows[0]))
    return names == list(map(str, range(len(names))))


def _as_texts_and_paths(given: Any) -> list[Any] | None:
    """None if it is anything else, such as rows or a DataFrame. A str is a text, even if a file has that name."""
    if isinstance(given, (str, os.PathLike)):
        return [given]
    is_listed = isinstance(given, (list, tuple)) or getattr(given, "ndim", None) == 1
    return list(given) if is_listed and all(isinstance(one, (str, os.PathLike)) for one in given) else None


def _named_texts(given: Any) -> Iterator[tuple[str, str]]:
    if isinstance(given, str):
        yield given, given
    elif os.path.isdir(given):
        paths = [os.path.join(given, name) for name in file_names(os.fspath(given), TEXT_SUFFIXES)]
        if not paths:
            raise DataError(f"{given} holds no {' or '.join(TEXT_SUFFIXES)} file.")
        yield from ((path, read_text(path).strip()) for path in paths)
    else:
        yield from ((line, line) for _, line in numbered_lines(given))


@dataclasses.dataclass
class TextTask(RowsTask):
    """Takes texts, tables with their `column`, a folder with a text in each file, or a file with one on each line."""

    column: str | int = "text"
    entry: str = "text"  # of a sample
    lengths: list[int] = dataclasses.field(default_factory=list)  # to which training padded its texts

    def trained_on(self, dataset: BaseDataset) -> Task:
        if not isinstance(bucket := dataset.bucket, LengthBucket):
            return self
        if not isinstance(bucket.lengths, int):
            return dataclasses.replace(self, lengths=list(map(int, bucket.lengths)))
        groups = [] if dataset.stream else dataset.groups
        return dataclasses.replace(self, lengths=[group.size[0] for group in groups if group.size])

    def bucket(self, dataset: BaseDataset) -> Bucket:
        pad = next((step for step in dataset.batch_handler.all_steps() if isinstance(step, Pad)), None)
        if pad is None or pad.size or "Tokenize" not in dataset.fitted:
            return dataset.bucket
        return OwnLengthBucket(self.lengths, pad.multiple, dataset.fitted["Tokenize"].to)

    def header(self, run: TrainedRun) -> tuple[Header, Sequence[str]]:
        return header_for([self.column])

    def samples(self, table: Table, run: TrainedRun) -> Source:
        is_alone = _is_position(self.column) and len(table.names) == 1
        return RawSamples(table.texts(0 if is_alone else self.column), self.entry)

    def decode(self, source: Source, run: TrainedRun, **options: Any) -> Decoded:
        decoded, step = super().decode(source, run, **options), run.dataset(source).fitted.get("Tokenize")
        if step and any(map(step.cuts, source.column(self.entry))):
            run.note(f"Of longer texts, the run reads only the first {step.max_length} tokens.", "max_length")
        return decoded

    def pieces(self, given: Any, run: TrainedRun) -> Iterator[Piece]:
        if (listed := _as_texts_and_paths(given)) is None:
            yield from super().pieces(given, run)
            return
        for are_plain, some in itertools.groupby(listed, _is_plain):
            if not are_plain:
                yield from super().pieces(list(some), run)
                continue
            named = itertools.chain.from_iterable(map(_named_texts, some))
            while part := list(itertools.islice(named, _PIECE)):
                yield Piece(RawSamples([text for _, text in part], self.entry), [name for name, _ in part])


def _is_plain(given: Any) -> bool:
    return isinstance(given, str) or is_plain_text(given)


@dataclasses.dataclass
class Continuation(Task):
    """Takes prompts, or files that each hold one, and gives the text that a language model writes after each."""

    def pieces(self, given: Any, run: TrainedRun) -> Iterator[Piece]:
        if not (listed := _as_texts_and_paths(given)):
            raise DataError("this run continues a text. Give it a prompt, or a file that holds one.")
        for one in listed:
            yield Piece(RawSamples([one if isinstance(one, str) else read_text(one)], "text"), [os.fspath(one)])

    def decode(
        self,
        source: Source,
        run: TrainedRun,
        max_tokens: int = 200,
        temperature: float = 0.8,
        top_k: int | None = None,
        seed: int = 0,
        **others: Any,
    ) -> Decoded:
        if others:
            raise DataError(f"there is no option {next(iter(others))!r}: give max_tokens, temperature, top_k or seed.")
        if not hasattr(run.network, "generate"):
            raise DataError(f"{type(run.network).__name__} has no `generate`. Give it one like neko_cfg.models.GPT's.")
        tokenizer = run.dataset(source).fitted["Tokenize"].tokenizer
        continuations = []
        for prompt in source.column("text"):
            # With no prompt, it writes what might begin a line.
            ids = tokenizer.ids(tokenizer.cut(prompt or "\n")).tolist() or [0]
            if set(ids) & set(tokenizer.unwritten):
                run.note(f"The prompt has {tokenizer.name} that are not in the run's vocabulary.", "vocabulary")
            new = run.network.generate(
                ids, max_tokens, temperature, top_k, seed, tokenizer.endings, tokenizer.unwritten
            )
            # Joined alone, the new pieces would lose the space before the first.
            before, after = (tokenizer.joined(tokenizer.pieces(part)) for part in (ids, ids + new))
            continuations.append(after.removeprefix(before))
        return Decoded(continuations)
