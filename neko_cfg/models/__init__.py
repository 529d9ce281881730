"""Wrappers, weights, plug-ins and reference networks."""

from ..backend.plugin import Plugin
from ..backend.randomness import Noise
from .networks import MLP, LeNet, ResNet, SmallConvNet, resnet18, resnet20
from .weights import load_weights
from .wrapper import BaseWrapper

__all__ = [
    "MLP",
    "BaseWrapper",
    "LeNet",
    "Noise",
    "Plugin",
    "ResNet",
    "SmallConvNet",
    "load_weights",
    "resnet18",
    "resnet20",
]
