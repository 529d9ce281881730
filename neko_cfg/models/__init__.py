"""Wrappers, weights, moving averages and a few reference networks."""

from .networks import MLP, LeNet, ResNet, SmallConvNet, resnet18, resnet20
from .weights import load_weights

__all__ = ["MLP", "LeNet", "ResNet", "SmallConvNet", "load_weights", "resnet18", "resnet20"]
