"""The step from a text to token ids."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from ...config.errors import suggest
from ..errors import DataError
from ..fitted import Fitted
from ..pad import IGNORED
from ..show import Panel
from ..task import Task
from ..transform import ItemTransform, brief
from .source import Window
from .tasks import Continuation, TextTask
from .tokenizers import Vocabulary, tokenizer_named


class Tokenize(Fitted, ItemTransform):
    """Sets a sample's `input` to the token ids of its `text`, or of the first `max_length` tokens.

    `tokenizer` is "bytes"; "words" or "characters"; a tokenizer.json; or "hf:NAME", a model on the Hugging Face hub.
    Words and characters are numbered in training: at most `max_vocabulary` that come `min_count` times, and 0 for any
    other. With `next_token`, as for a language model, `label` is the token that follows each of `input`.
    `entry` and `to` are other names for `text` and `input`.
    """

    def __init__(
        self,
        tokenizer: Any = "bytes",
        max_length: int | None = None,
        next_token: bool = False,
        max_vocabulary: int = 20_000,
        min_count: int = 2,
        entry: str = "text",
        to: str = "input",
    ) -> None:
        if (max_length is not None and max_length < 1) or max_vocabulary < 2:
            raise DataError(f"Tokenize cannot work with {max_length=} and {max_vocabulary=}. Give larger numbers.")
        self.tokenizer, self.max_length, self.next_token = tokenizer_named(tokenizer), max_length, next_token
        self.max_vocabulary, self.min_count, self.entry, self.to = max_vocabulary, min_count, entry, to

    @property
    def vocab_size(self) -> int:
        """Every id is below this number."""
        self._require_vocabulary()
        return self.tokenizer.size

    @property
    def task(self) -> Task:
        return Continuation() if self.next_token else TextTask(self.entry, self.entry)

    def ids_of(self, text: Any) -> Any:
        self._require_vocabulary()
        return self.tokenizer.ids(self._pieces(text, self._limit))

    def text_of(self, ids: Any) -> str:
        return self.tokenizer.joined(self.tokenizer.pieces(ids))

    def cuts(self, text: Any) -> bool:
        """Whether `max_length` leaves out some of this text."""
        return self._limit is not None and len(self._pieces(text, self._limit + 1)) > self._limit

    @property
    def _limit(self) -> int | None:
        return self.max_length and self.max_length + self.next_token

    def encodes(self, sample: dict) -> dict[str, Any]:  # type: ignore[type-arg]
        ids = self.ids_of(self._text(sample))
        if self.next_token and "label" in sample:
            raise DataError("next_token would replace the sample's own label. Drop that: TextSource(label=None).")
        if len(ids) <= self.next_token:  # no network takes a length of 0
            inputs, labels = np.append(ids, 0)[:1].astype(np.int32), np.full(1, IGNORED, np.int32)
        else:
            inputs, labels = ids[: len(ids) - self.next_token], ids[1:]
        return sample | {self.to: inputs} | ({"label": labels} if self.next_token else {})

    def decodes(self, sample: dict) -> dict[str, Any]:  # type: ignore[type-arg]
        """The text as the network reads it, in place of the original."""
        valid = f"{self.to}_valid"
        text = _Shown(self.text_of(sample[self.to][sample.get(valid, slice(None))]))
        made = (self.to, valid, *["label", "label_valid"] * self.next_token)
        return {key: value for key, value in sample.items() if key not in made} | {self.entry: text}

    def _text(self, sample: dict[str, Any]) -> Any:
        if self.entry not in sample:
            raise DataError(f"the sample has no {self.entry!r}. Name its text's `entry`; {suggest(self.entry, sample)}")
        return sample[self.entry]

    def _pieces(self, text: Any, limit: int | None) -> Any:
        if isinstance(text, Window):
            if text.tokenizer.name != self.tokenizer.name:
                problem = f"the windows were cut by {text.tokenizer.name!r}, not by {self.tokenizer.name!r}."
                raise DataError(f"{problem} Give TextSource the same tokenizer.")
            return text.pieces[:limit]
        if not isinstance(text, str):
            raise DataError(f"{self.entry!r} is {brief(text)}, not a text.")
        return self.tokenizer.cut(text)[:limit] if self.next_token else self.tokenizer.cut_to_classify(text, limit)

    def _require_vocabulary(self) -> None:
        if isinstance(self.tokenizer, Vocabulary) and self.tokenizer.size == 1:
            raise DataError('the vocabulary is not fitted yet. Take the step from dataset.fitted["Tokenize"].')

    def fit(self, training: Any) -> None:
        if isinstance(self.tokenizer, Vocabulary):
            texts = (self._pieces(self._text(sample), self._limit) for sample in training)
            self.tokenizer.fit(texts, self.max_vocabulary, self.min_count)
        if self.max_length and (count := sum(self.cuts(self._text(sample)) for sample in training)):
            self.note = f"{count:,} of {len(training):,} training texts are cut to max_length={self.max_length} tokens."

    def state_dict(self) -> dict[str, Any]:
        return {"tokenizer": self.tokenizer.name, "vocabulary": getattr(self.tokenizer, "known", None)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["tokenizer"] != self.tokenizer.name:
            problem = f"the network is trained with the tokenizer {state['tokenizer']!r}"
            raise DataError(f"{problem}, so it cannot read the ids of {self.tokenizer.name!r}. Give the same one.")
        if isinstance(self.tokenizer, Vocabulary):
            self.tokenizer.use(list(state["vocabulary"]))


def vocabulary_size(dataset: Any) -> int:
    """How many ids the dataset's `Tokenize` step has. A run stores the number, so it predicts without its texts."""
    if "Tokenize" not in dataset.fitted:
        raise DataError("the dataset has no vocabulary. Give it a Tokenize step as its handler.")
    return dataset.fitted["Tokenize"].vocab_size


class _Shown(str):
    """A decoded text, which draws itself in a preview."""

    def show(self, ctx: Panel, **style: Any) -> None:
        page = Image.new("RGB", (160, 160), "whitesmoke")
        ImageDraw.Draw(page).text((4, 2), textwrap.fill(self, 26, max_lines=10), fill="black", font_size=11)
        ctx.images.append(page)
