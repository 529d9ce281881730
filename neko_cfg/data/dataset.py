"""A dataset: sources, the steps that process their samples, and a bucket that groups them."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..config.partials import as_object
from .bucket import Bucket, Group
from .collate import as_dict, select, stack
from .context import VALIDATION, Arrived, Context, entered, sample_keys, seeded_globals
from .errors import DataError, fail
from .fitted import Fitted, numbered
from .items import common_classes
from .pipeline import Compose, Mapped, count_before_stacking
from .roster import OtherSide, Roster, recognised
from .samplers import Sampler
from .sources import IndexSource, Joined, Source, Stream, adapted
from .transform import Transform
from .types import Boxes, Category


class _Arriving(Sequence[Any]):
    """A source's samples as they reach one step, with no augmentation."""

    def __init__(self, source: Source, steps: list[Compose], stop_at: Any) -> None:
        self._source, self._steps, self._stop_at = source, Compose(steps), stop_at
        self._keys = sample_keys([0], len(source))

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        if isinstance(index, range):
            return [self[position] for position in index]
        try:
            with entered(Context(self._keys[index : index + 1], VALIDATION, stop_at=self._stop_at)):
                self._steps(self._source[index])
            raise DataError("the step is not reached outside training, so it cannot be fitted.", self._stop_at.name)
        except Arrived as arrived:
            return arrived.args[0]
        except Exception as error:
            fail(error, item=self._source.name(index))


class BaseDataset:
    """`source` is one source or several by name. `handler` acts on each sample, `batch_handler` on each batch.

    A `sampler` chooses the samples of each training epoch; without one, an epoch has each sample once.
    Small decoded images are kept for later epochs, in at most `cache_share` of the free memory.
    In evaluation, samples that the run trains on are left out, unless `allow_overlap` is set.
    """

    def __init__(
        self,
        source: Any,
        handler: Any = None,
        batch_handler: Any = None,
        bucket: Bucket | None = None,
        batch_size: int = 32,
        loss_weight: float = 1.0,
        drop_last: bool = False,
        sampler: Sampler | None = None,
        cache_share: float = 0.25,
        allow_overlap: bool = False,
    ) -> None:
        if not isinstance(cache_share, (int, float)) or not 0 <= cache_share < 1:
            raise DataError(f"cache_share must be at least 0 and less than 1, not {cache_share!r}.")
        if type(batch_size) is not int or batch_size < 1:
            raise DataError(f"batch_size must be a whole number above 0, not {batch_size!r}.")
        given = source if isinstance(source := adapted(source), Mapping) else {"source": source}
        built = {key: adapted(as_object(part)) for key, part in given.items() if part is not None}
        self.stream = next((part for part in built.values() if isinstance(part, Stream)), None)
        if self.stream and (len(built) > 1 or sampler):
            raise DataError("a stream takes no other source and no sampler. Make it a dataset of its own.")
        self.sources: dict[str, Source] = {
            str(key): part if isinstance(part, Source) else IndexSource(part)
            for key, part in built.items()
            if part is not self.stream
        }
        self._rosters: dict[str, Roster] = {}
        self.allow_overlap, self.has_lost_files = allow_overlap, False
        classes = [getattr(part, "classes", None) for part in (*self.sources.values(), self.stream)]
        self.use_classes(common_classes(list(filter(None, classes))))
        if not self.stream and not len(self):
            raise DataError("the dataset has no samples. Check its source, and the size of a Split.")
        self.handler, self.batch_handler = Compose(handler), Compose(batch_handler)
        self.bucket, self.sampler, self.cache_share = bucket or Bucket(), sampler, cache_share
        self.batch_size, self.loss_weight, self.drop_last = batch_size, loss_weight, drop_last

    def __len__(self) -> int:
        if self.stream:
            raise TypeError("a stream has no length and no index")
        return len(self.source)

    def over(self, source: Source) -> BaseDataset:
        """The same steps and classes, with other samples, which are read once."""
        other = copy.copy(self)
        other.sources, other.stream, other.cache_share = {"source": source}, None, 0
        other.use_classes(self.classes or [])
        return other

    def __getitem__(self, index: int) -> Any:
        self.fit()
        return Mapped(self.source, self.handler)[range(len(self))[index]]  # type: ignore[arg-type]

    @property
    def classes(self) -> list[str] | None:
        return self.source.classes

    @property
    def num_classes(self) -> int:
        return self.source.num_classes

    @property
    def is_multi_label(self) -> bool:
        return any(source.classes and np.ndim(source.labels) == 2 for source in self.sources.values())

    def all_steps(self) -> list[Transform]:
        """Each step of both handlers once, with the steps inside it."""
        return list(dict.fromkeys([*self.handler.all_steps(), *self.batch_handler.all_steps()]))

    def use_classes(self, classes: list[str]) -> None:
        """Number the labels by these names, as another dataset does."""
        self.source = Joined(list(self.sources.values()), classes)
        self._forget()

    def _forget(self) -> None:
        for derived in ("groups", "labels", "sample_weights"):
            vars(self).pop(derived, None)

    def rosters(self) -> dict[str, Roster]:
        """Which samples each source has, and which it leaves out."""
        return self._rosters or {key: Roster.of(source) for key, source in self.sources.items()}

    def use_rosters(self, stored: Mapping[str, Roster], other_side: OtherSide) -> list[str]:
        """Take the samples that a run had here, and none of the other side's. Gives what has changed since."""
        found = {key: recognised(source, stored.get(key), other_side) for key, source in self.sources.items()}
        self.sources = {key: result.source for key, result in found.items()}
        self._rosters = {key: result.roster for key, result in found.items()}
        self.has_lost_files = any(result.has_lost_files for result in found.values())
        self.use_classes(self.classes or [])
        return [result.changes for result in found.values() if result.changes]

    @functools.cached_property
    def _fitted_parts(self) -> list[tuple[str, Any]]:
        """Sources of one kind share a state. Steps of one kind, as for two languages, have one each."""
        wholes = (source.origin()[0] for source in self.sources.values())
        steps = numbered((step.state_name, step) for step in self.all_steps() if isinstance(step, Fitted))
        return [*((whole.state_name, whole) for whole in wholes if isinstance(whole, Fitted)), *steps]

    def fit(self) -> None:
        """Fit the sources and steps that learn from the training data, unless that has been done."""
        firsts: dict[str, Fitted] = {}
        for name, part in self._fitted_parts:
            first = firsts.setdefault(name, part)
            if part.is_fitted:
                continue
            if first is not part:
                part.load_state_dict(first.state_dict())
            else:
                part.fit(self._training_data(part))
            part.is_fitted = True

    def _training_data(self, part: Any) -> Any:
        sources = [self.stream.head()] if self.stream else [one.training_part() for one in self.sources.values()]
        if isinstance(part, Source):
            return np.concatenate([rows for whole, rows in (source.origin() for source in sources) if whole is part])
        return _Arriving(Joined(sources, self.classes or []), [self.handler, self.batch_handler], part)

    @property
    def fitted(self) -> dict[str, Any]:
        """The `Fitted` sources and steps by name, once they are fitted."""
        self.fit()
        return dict(reversed(self._fitted_parts))

    def fitted_state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self.fitted.items()}

    def use_fitted(self, state: Mapping[str, Any], fit_others: bool = False) -> None:
        """Take what the training data's parts of the same names learnt."""
        for name, part in self._fitted_parts:
            if name in state:
                part.load_state_dict(state[name])
                part.is_fitted = True
                self._forget()
            elif not fit_others:
                raise DataError(f"{name} must be fitted in training, but the training data has none. Add it there.")

    @functools.cached_property
    def labels(self) -> Any:
        return self.source.column("label")

    @functools.cached_property
    def sample_weights(self) -> Any:
        return (self.sampler or Sampler()).weights(self)

    @functools.cached_property
    def groups(self) -> list[Group]:
        self.fit()
        return self.bucket.groups(self)

    def load(self, indices: Any, context: Context) -> Any:
        """These samples, through the handler, as one batch. `context` has a key for each."""
        singly, together = (None, self.handler) if self.source.is_stacked else self._stages()
        try:
            batch = self.source[indices] if singly is None else self._stacked(singly, indices, context)
            with entered(context):
                return together(batch)
        except DataError as error:
            if error.step:  # go through them singly, to name the sample at fault
                self._one_by_one(None, indices, replace(context, uses={}))
            raise

    def _stages(self) -> tuple[Compose, Compose]:
        """The steps that take the samples one by one, and the rest."""
        cut = count_before_stacking(steps := self.handler.unrolled())
        return Compose(steps[:cut]), Compose(steps[cut:])

    def _stacked(self, steps: Compose, indices: Any, context: Context) -> Any:
        shortcut = steps[0].shortcut(steps.steps[1:]) if steps.steps and not self.source.is_foreign else None
        samples = list(itertools.takewhile(shortcut.takes, map(self._raw, indices.tolist()))) if shortcut else []
        if shortcut is None or len(samples) < len(indices):
            return self._one_by_one(steps, indices, context)
        rest, results, own = Compose(shortcut.rest), [], context
        try:
            if not rest.steps:
                return shortcut.batch(samples, context)
            for position, sample in enumerate(shortcut.samples(samples, context)):
                with entered(own := context.of_sample(position)):
                    results.append(rest(sample))
        except Exception as error:
            fail(error, steps[0].name, self.source.name(int(indices[len(results)])) if rest.steps else "")
        context.uses = own.uses
        return stack(results)

    def _raw(self, index: int) -> Any:
        try:
            return self.source[index]
        except Exception as error:
            fail(error, item=self.source.name(index))

    def _one_by_one(self, steps: Compose | None, indices: Any, context: Context) -> Any:
        contexts = [context.of_sample(position) for position in range(len(indices))]
        samples = [self.sample(int(index), own, steps) for index, own in zip(indices, contexts, strict=True)]
        context.uses = contexts[-1].uses
        return stack(samples)

    def sample(self, index: int, context: Context, steps: Compose | None = None) -> Any:
        parts = self.handler.unrolled() if steps is None else steps.steps
        context.is_resized_at_once = len(parts) > 1 and parts[0].reads_images and parts[1].resizes_to_bucket
        try:
            with entered(context):
                return (self.handler if steps is None else steps)(self._read(index, context))
        except Exception as error:
            fail(error, item=self.source.name(index))

    def _read(self, index: int, context: Context) -> Any:
        if not self.source.is_foreign:
            return self.source[index]
        context.advance("source")
        with seeded_globals(context.seed()):
            return self.source[index]

    def decode(self, batch: Any, index: int) -> Any:
        """One sample of a batch, back in a form that can be shown."""
        sample = self.handler.decode(self.batch_handler.decode(select(batch, index)))
        if not isinstance(sample, dict) or not self.classes or "label" not in sample:
            return sample
        label = np.asarray(sample["label"])
        if label.ndim > 1 or any(isinstance(part, Boxes) and "label" in part.labels for part in sample.values()):
            return sample
        shares = {self.classes[position]: share for position, share in enumerate(np.atleast_1d(label)) if share > 0}
        names = [name if share == 1 else f"{name} ({share:.0%})" for name, share in shares.items()]
        return as_dict(sample) | {"label": Category(", ".join(names) if label.ndim else self.classes[int(label)])}
