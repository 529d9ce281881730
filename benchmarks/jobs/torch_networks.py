"""The networks of networks.py, in PyTorch."""

import torch
from torch import nn


def mlp():
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))


def lenet():
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )


def _convolution(inputs, outputs, size=3, stride=1, groups=1):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)


def _unit(inputs, outputs, *settings):
    return nn.Sequential(_convolution(inputs, outputs, *settings), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.change = nn.Sequential(_unit(inputs, outputs, 3, outputs // inputs), nn.ReLU(), _unit(outputs, outputs))
        self.skip = nn.Identity() if inputs == outputs else _unit(inputs, outputs, 1, 2)

    def forward(self, x):
        return (self.change(x) + self.skip(x)).relu()


def resnet20():
    widths = [16] * 4 + [32] * 3 + [64] * 3
    blocks = map(Block, widths, widths[1:])
    return nn.Sequential(_unit(1, 16), nn.ReLU(), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.qkv, self.output, self.heads = nn.Linear(width, 3 * width), nn.Linear(width, width), heads

    def forward(self, x):
        parts = self.qkv(x).unflatten(2, (3 * self.heads, -1)).transpose(1, 2).split(self.heads, 1)
        mixed = nn.functional.scaled_dot_product_attention(*parts, dropout_p=0.1, is_causal=True)
        return self.output(mixed.transpose(1, 2).flatten(2))


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Positions(nn.Module):
    def __init__(self, time, width):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(time, width))

    def forward(self, x):
        return x + self.weight


def gpt(width=128):
    layers = [nn.Embedding(256, width), Positions(64, width)]
    for _ in range(4):
        mlp = nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width)
        layers += [Residual(nn.LayerNorm(width), *change, nn.Dropout(0.1)) for change in ([Attention(width, 4)], mlp)]
    return nn.Sequential(*layers, nn.LayerNorm(width), nn.Linear(width, 256))


def encoder(width=128):
    layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(width, 4, 4 * width, 0.1, batch_first=True), 4)
    return nn.Sequential(nn.Embedding(256, width), layers, nn.Linear(width, 256))


class Recurrent(nn.LSTM):
    def forward(self, x):
        return super().forward(x)[0]


def lstm(width=128):
    return nn.Sequential(nn.Embedding(256, width), Recurrent(width, width, 2, batch_first=True), nn.Linear(width, 256))


def _normalised(inputs, outputs, stride=1):
    return _convolution(inputs, outputs, 3, stride), nn.GroupNorm(4, outputs), nn.LeakyReLU(0.1)


class Level(nn.Module):
    def __init__(self, width, *below):
        super().__init__()
        narrow = _convolution(2 * width, width, 1)
        self.deeper = nn.Sequential(*_normalised(width, 2 * width, 2), *below, narrow, nn.Upsample(scale_factor=2))
        self.join = nn.Sequential(*_normalised(2 * width, width))

    def forward(self, x):
        return self.join(torch.cat((x, self.deeper(x)), 1))


def unet():
    return nn.Sequential(*_normalised(3, 16), Level(16, Level(32)), _convolution(16, 4, 1))


def _separable(inputs, outputs, stride):
    return nn.Sequential(_unit(inputs, inputs, 3, stride, inputs), nn.ReLU6(), _unit(inputs, outputs, 1), nn.ReLU6())


def mobilenet():
    blocks = map(_separable, (32, 64, 128, 128), (64, 128, 128, 256), (1, 2, 1, 2))
    return nn.Sequential(_unit(3, 32), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 10))
