"""The benchmark's networks, written as a user would, with nothing from neko-cfg."""

from mindspore import nn


def mlp():
    return nn.SequentialCell(nn.Flatten(), nn.Dense(784, 128), nn.ReLU(), nn.Dense(128, 10))


def lenet():
    return nn.SequentialCell(
        *(nn.Conv2d(1, 6, 5, has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(6, 16, 5, pad_mode="valid", has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()),
        *(nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)),
    )


def _unit(inputs, outputs, size=3, stride=1):
    return nn.SequentialCell(nn.Conv2d(inputs, outputs, size, stride, "pad", size // 2), nn.BatchNorm2d(outputs))


class Block(nn.Cell):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.first, self.second = _unit(inputs, outputs, 3, outputs // inputs), _unit(outputs, outputs)
        self.skip = nn.Identity() if inputs == outputs else _unit(inputs, outputs, 1, 2)
        self.relu = nn.ReLU()

    def construct(self, x):
        return self.relu(self.second(self.relu(self.first(x))) + self.skip(x))


def resnet20():
    widths = [16] * 4 + [32] * 3 + [64] * 3
    blocks = map(Block, widths, widths[1:])
    return nn.SequentialCell(_unit(1, 16), nn.ReLU(), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dense(64, 10))
