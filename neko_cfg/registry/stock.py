"""The names that are there from the start. Each is imported when it is first asked for."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

from .edition import has_mindspore

Loaders = dict[str, Callable[[], Any]]

STEP_KIND = "step"  # our image steps share names with MindSpore's `transforms`, so they have a kind of their own

_OWN = {
    "models": {
        "models": "GPT LeNet MLP ResNet SmallConvNet gpt2 pretrained_resnet resnet18 resnet20 resnet34 resnet50",
        "models.tabular": "TableMLP",
        "models.text_classifier": "TextClassifier",
        "models.unet": "UNet",
    },
    "wrapper": {"models.wrapper": "DistillationWrapper SingleWrapper"},
    "loss": {"train.loss": "DistillationLoss LossContainer LossGroup PseudoLabelLoss SoftCELoss"},
    "lr": {
        "train.schedules": "ConstantSchedule CosineSchedule LinearSchedule MultiStepSchedule PolynomialSchedule "
        "RestartSchedule"
    },
    "metric": {"evaluate": "AUROC FunctionMetric MeanIoU R2 RMSE TopKAccuracy"},
    "tools": {"evaluate": "Evaluator", "models": "load_weights pretrained_normalize"},
    "callback": {
        "train.hooks": "ActivationHook EarlyStopping MLflowLogger Preview ReduceOnPlateau SwanLabLogger "
        "TensorBoardLogger WandbLogger"
    },
    "plugin": {"models": "LoRA"},
    "dataset": {"data": "BaseDataset Datasets TfmdLists"},
    "source": {
        "data": "ArraySource CIFAR10 Digits FashionMNIST ImageFolderSource ImageLabelSource ImageMaskSource "
        "ImagePairSource IndexSource MNIST Split StreamSource TableSource TarSource TextSource UnlabelledSource"
    },
    "sampler": {"data": "ClassBalanced SamplesPerClass Weighted"},
    "bucket": {"data": "BaseBucket FixedBucket LengthBucket RatioBucket"},
    "handler": {"data.handler": "HandlerChain HandlerGroup ImageHandler LoadImageHandler MixUPHandler SyncHandler"},
    STEP_KIND: {
        "data": "Categorize CenterCrop ColorJitter Compose IntToFloatTensor Normalize Pad Pipeline "
        "RandomAffine RandomCrop RandomHorizontalFlip RandomResizedCrop RandomVerticalFlip Resize Tokenize ToTensor"
    },
}

# For each kind, the MindSpore modules that hold its classes, and how their names end.
_MINDSPORE = {
    "base_layer": (["nn.layer"], ""),
    "modules": (["nn.layer"], ""),
    "loss": (["nn.loss"], ""),
    "optimizer": (["nn.optim"], ""),
    "lr": (["nn.learning_rate_schedule"], "LR"),
    "wrapper": (["nn.wrap"], "Cell"),
    "metric": (["train.metrics"], ""),
    "dataset": (["dataset"], "Dataset"),
    "dataset_loader": (["dataset"], "Dataset"),
    "dataset_sampler": (["dataset"], "Sampler"),
    "transforms": (["dataset.transforms", "dataset.vision"], ""),
}

KINDS = [*_OWN, *_MINDSPORE]


def _member(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


@functools.cache
def own_names(kind: str) -> Loaders:
    modules = _OWN.get(kind, {}).items() if has_mindspore() else ()
    return {
        name: functools.partial(_member, f"neko_cfg.{module}", name)
        for module, names in modules
        for name in names.split()
    }


@functools.cache
def mindspore_names(kind: str) -> Loaders:
    modules, ending = _MINDSPORE[kind] if kind in _MINDSPORE and has_mindspore() else ([], "")
    return {
        name: functools.partial(_member, f"mindspore.{module}", name)
        for module in modules
        for name, member in vars(importlib.import_module(f"mindspore.{module}")).items()
        if isinstance(member, type)
        and member.__module__.startswith("mindspore")
        and type(member).__name__ != "EnumType"
        if name.endswith(ending) and name[0] != "_"
    }


@functools.cache
def plugins() -> dict[str, Loaders]:
    """What other packages offer through entry points in the groups `neko_cfg.<kind>`."""
    import importlib.metadata

    offered: dict[str, Loaders] = {}
    for package in importlib.metadata.distributions():
        for entry in package.entry_points:
            if entry.group.startswith("neko_cfg."):
                offered.setdefault(entry.group.removeprefix("neko_cfg."), {})[entry.name] = entry.load
    return offered
