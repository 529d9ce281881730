"""Contrastive learning on the packaged digits, with no labels: two distorted views of one image should lie close.

Each row of the picture in images/ is a held-out digit, followed by those that the network puts nearest to it.
"""

import mindspore
import numpy as np
from mindspore import nn, ops

from cfgs.py.train import train_base
from neko_cfg import neko_cfg
from neko_cfg.data import BaseDataset, Digits, Normalize, RandomAffine
from neko_cfg.data.handler import HandlerGroup, ImageHandler
from neko_cfg.evaluate import Evaluator, FunctionMetric
from neko_cfg.models import MLP, BaseWrapper
from neko_cfg.train.hooks import Preview
from neko_cfg.train.loss import CrossEntropyLoss
from neko_cfg.train.schedules import CosineSchedule


class TwoViews(BaseWrapper):
    def __init__(self, encoder):
        super().__init__()
        self.encoder, self.hide = encoder, nn.Dropout(p=0.2)  # each view also loses a fifth of its pixels

    def embedded(self, images):
        features = self.encoder(self.hide(images))
        return features * ops.rsqrt(features.square().sum(1, keepdims=True) + 1e-8)

    def construct(self, batch):
        return {"pred": self.embedded(batch["image"]), "other": self.embedded(batch["other_view"])}


class ContrastiveLoss(nn.Cell):
    """Each view must pick out its twin among the other views of the batch."""

    def __init__(self, temperature=0.5):
        super().__init__()
        self.temperature, self.cross_entropy = temperature, CrossEntropyLoss()

    def construct(self, first, second):
        similarities, twins = first @ second.T / self.temperature, ops.arange(first.shape[0])
        return (self.cross_entropy(similarities, twins) + self.cross_entropy(similarities.T, twins)) / 2


def nearest_first(embeddings):
    """For each sample, itself and then the others."""
    return np.argsort(-embeddings @ embeddings.T, axis=1, kind="stable")


def neighbour_accuracy(labels, embeddings):
    """How often a digit's nearest neighbour is the same digit. Only this score uses the labels."""
    return np.mean(labels[nearest_first(embeddings)[:, 1]] == labels)


def neighbours(model):
    images = np.moveaxis(np.asarray(Digits(train=False)[:]["image"], "float32"), 3, 1) / 127.5 - 1
    return images[nearest_first(model.embedded(mindspore.Tensor(images)).asnumpy())[:8, :8].ravel()]


@neko_cfg
def two_views(train):
    steps = [RandomAffine(degrees=15, max_zoom=1.15), Normalize(mean=0.5, std=0.5)]
    return BaseDataset(Digits(train), batch_size=128, drop_last=True,
        handler=HandlerGroup(first=ImageHandler(steps), second=ImageHandler(steps, key_map_out="image -> other_view")),
    )


def make_cfg():
    return dict(
        _base_=[train_base],
        model=dict(wrapper=TwoViews(encoder=MLP(64, 32, hidden=[256]))),
        data_train=dict(digits=two_views(train=True)),
        train=dict(
            train_epochs=60,
            lr_scheduler=CosineSchedule(),
            loss=dict(loss=ContrastiveLoss(), key_map=["pred.pred -> 0", "pred.other -> 1"]),
            save_step=220,
        ),
        evaluator=Evaluator(two_views(train=False), interval=20,
            metrics=dict(neighbours=FunctionMetric(neighbour_accuracy, higher_is_better=True, predictions="outputs")),
        ),
        hooks=dict(neighbours=Preview(neighbours, interval=20, name="neighbours", value_range=(-1, 1))),
    )
