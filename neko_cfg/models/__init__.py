"""Wrappers, weights, plug-ins and reference networks."""

from ..backend.plugin import Plugin
from ..backend.randomness import Noise
from .gpt import GPT
from .loading import load_weights
from .lora import LoRA
from .networks import MLP, LeNet, SmallConvNet
from .published_gpt import gpt2
from .resnet import ResNet, pretrained_normalize, pretrained_resnet, resnet18, resnet20, resnet34, resnet50
from .tabular import TableMLP
from .text_classifier import TextClassifier
from .unet import UNet
from .wrapper import BaseWrapper

__all__ = [
    "GPT",
    "MLP",
    "BaseWrapper",
    "LeNet",
    "LoRA",
    "Noise",
    "Plugin",
    "ResNet",
    "SmallConvNet",
    "TableMLP",
    "TextClassifier",
    "UNet",
    "gpt2",
    "load_weights",
    "pretrained_normalize",
    "pretrained_resnet",
    "resnet18",
    "resnet20",
    "resnet34",
    "resnet50",
]
