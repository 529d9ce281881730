"""Everything that a resumed run needs, into a checkpoint and out again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mindspore
import numpy as np

from ..config.errors import ConfigError
from ..data.collate import for_network
from ..data.loader import MindSporeLoader
from ..models.weights import arrays_of, assign, fill, tensors_of
from ..runs.checkpoints import Checkpoints, read_arrays, read_state

if TYPE_CHECKING:
    from .trainer import Trainer

_PROGRESS = ("step", "epoch", "best_step", "skipped_steps", "stop_step", "latest")


def _weight_files(trainer: Trainer) -> dict[str, dict[str, Any]]:
    """The tensors of each file. Those of `model` and `ema` have the bare network's keys."""
    model, graph = tensors_of(trainer.network), trainer.training_step.graph
    in_model = set(map(id, model.values()))
    files = {"model": model, "wrapper": {k: t for k, t in tensors_of(trainer.wrapper).items() if id(t) not in in_model}}
    training = [*trainer.optimizer.get_parameters(), *trainer.dropout_keys]
    # Some optimizers keep state in plain lists, where get_parameters does not look.
    listed = [item for held in vars(trainer.optimizer).values() if isinstance(held, (list, tuple)) for item in held]
    training += [item for item in listed if isinstance(item, mindspore.Parameter)]
    training += [parameter for term in trainer.terms for parameter in term.loss.get_parameters()]
    if graph.ema is not None:
        averages = {id(source): average for source, average in graph.ema.pairs}
        files["ema"] = {key: averages.get(id(tensor), tensor) for key, tensor in model.items()}
        training.append(graph.ema.count)
    saved = {id(tensor) for tensors in files.values() for tensor in tensors.values()}
    files["optimizer"] = {parameter.name: parameter for parameter in training if id(parameter) not in saved}
    return {name: tensors for name, tensors in files.items() if tensors}


def _layout(trainer: Trainer) -> dict[str, Any]:
    """What turns a step's number into a place in the data."""
    datasets = [loader.dataset for loader in trainer.feed.loaders.values()]
    return {
        "batches in each dataset": trainer.feed.lengths,
        "samples in each dataset": [len(dataset) for dataset in datasets if hasattr(dataset, "source")],
        "batch sizes": [
            dataset.batch_size * trainer.cluster.ranks for dataset in datasets if hasattr(dataset, "source")
        ],
        "steps in an epoch": trainer.feed.steps_per_epoch,
        "classes": trainer.classes,
    }


def save_checkpoint(trainer: Trainer) -> Path:
    scale = trainer.training_step.loss_scale
    state = {name: getattr(trainer, name) for name in _PROGRESS} | {
        "layout": _layout(trainer),
        "inputs": _input_forms(trainer),
        "base_rates": [knob.base for knob in trainer.optimization.knobs],
        "is_multi_label": any(
            getattr(loader.dataset, "is_multi_label", False) for loader in trainer.feed.loaders.values()
        ),
        "loss_scale": scale and vars(scale),
        "hooks": {name: hook.state_dict() for name, hook in trainer.hooks.items()},
    }
    checkpoints = Checkpoints(trainer.folder.path)
    path = checkpoints.save(
        trainer.step, {name: arrays_of(tensors) for name, tensors in _weight_files(trainer).items()}, state
    )
    checkpoints.prune(trainer.settings.keep_last, trainer.best_step)
    return path


def _input_forms(trainer: Trainer) -> dict[str, Any]:
    """The shape and type of one sample, which is all that exporting needs of the data."""
    return {key: [list(array.shape[1:]), str(array.dtype)] for key, array in trainer.parts[0].batches[0].items()}


def load_checkpoint(trainer: Trainer, checkpoint: Path) -> None:
    state = read_state(checkpoint)
    for what, now in _layout(trainer).items():
        if now != state["layout"][what]:
            problem = f"the run cannot go on where it was: {what} changed from {state['layout'][what]} to {now}."
            raise ConfigError(
                problem, fix="restore the data, the batch size and the number of processes, or start anew."
            )
    for name, tensors in _weight_files(trainer).items():
        path = checkpoint / f"{name}.safetensors"
        fill(tensors, read_arrays(path), path)
    for knob, base in zip(trainer.optimization.knobs, state["base_rates"], strict=False):
        knob.after_load(base)
    vars(trainer).update({name: state[name] for name in _PROGRESS})
    if trainer.training_step.loss_scale and state["loss_scale"]:
        vars(trainer.training_step.loss_scale).update(state["loss_scale"])
    for name, hook in trainer.hooks.items():
        if name in state["hooks"]:
            hook.load_state_dict(state["hooks"][name])


def inexact_parts(trainer: Trainer) -> list[str]:
    """What has random state that no checkpoint can hold. Asking changes the state, so load again after it."""
    loaders = trainer.feed.loaders
    found = [
        f"the mindspore.dataset object {name}"
        for name, loader in loaders.items()
        if isinstance(loader, MindSporeLoader)
    ]
    batches = [for_network(loader.one_batch()) for loader in loaders.values()]
    results = []
    for _ in range(2):
        for key in trainer.dropout_keys:
            assign(key, 1)
        outputs = [trainer.forward_eagerly(batch, training=True) for batch in batches]
        tensors = [{key: mindspore.Tensor(array) for key, array in batch.items()} for batch in batches]
        results.append([float(term.loss(outputs[term.dataset], tensors[term.dataset])) for term in trainer.terms])
    is_repeatable = np.array_equal(results[0], results[1], equal_nan=True)
    return found if is_repeatable else [*found, "a random operator in the network or the loss"]


@contextmanager
def averaged_weights(trainer: Trainer) -> Iterator[None]:
    """For a while, the network holds its moving average, if it has one."""
    average = trainer.training_step.graph.ema
    pairs = average.pairs if average is not None else []
    current = [source.asnumpy().copy() for source, _ in pairs]
    for source, mean in pairs:
        assign(source, mean.asnumpy())
    try:
        yield
    finally:
        for (source, _), value in zip(pairs, current, strict=True):
            assign(source, value)
