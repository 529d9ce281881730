"""The same job in PyTorch, on tensors held in memory: pytorch_eager.py NETWORK EPOCHS FOLDER"""

import json
import sys

import numpy as np
import torch
from torch import nn

name, epochs, folder = sys.argv[1], int(sys.argv[2]), sys.argv[3]
torch.manual_seed(42)


def read(part):
    images = np.fromfile(f"{folder}/{part}-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 1, 28, 28)
    labels = np.fromfile(f"{folder}/{part}-labels-idx1-ubyte", np.uint8, offset=8)
    return torch.from_numpy(images), torch.from_numpy(labels).long()


def unit(inputs, outputs, size=3, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.change = nn.Sequential(unit(inputs, outputs, 3, outputs // inputs), nn.ReLU(), unit(outputs, outputs))
        self.skip = nn.Identity() if inputs == outputs else unit(inputs, outputs, 1, 2)

    def forward(self, x):
        return (self.change(x) + self.skip(x)).relu()


widths = [16] * 4 + [32] * 3 + [64] * 3
layers = {
    "mlp": lambda: [nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10)],
    "lenet": lambda: [
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    ],
    "resnet20": lambda: [
        *(unit(1, 16), nn.ReLU(), *map(Block, widths, widths[1:])),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    ],
}
network = nn.Sequential(*layers[name]())
optimizer = torch.optim.Adam(network.parameters(), 1e-3)
images, labels = read("train")
for _ in range(epochs):
    for indices in torch.randperm(len(labels)).split(64)[: len(labels) // 64]:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images[indices] / 255), labels[indices]).backward()
        optimizer.step()
images, labels = read("t10k")
with torch.no_grad():
    guesses = torch.cat([network.eval()(part / 255).argmax(1) for part in images.split(250)])
print(json.dumps({"accuracy": (guesses == labels).float().mean().item()}))
