"""The same job in PyTorch, on tensors held in memory: pytorch_eager.py NETWORK EPOCHS FOLDER"""

import json
import sys

import numpy as np
import torch
import torch_networks
from torch import nn

name, epochs, folder = sys.argv[1], int(sys.argv[2]), sys.argv[3]
torch.manual_seed(42)


def read(part):
    images = np.fromfile(f"{folder}/{part}-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 1, 28, 28)
    labels = np.fromfile(f"{folder}/{part}-labels-idx1-ubyte", np.uint8, offset=8)
    return torch.from_numpy(images), torch.from_numpy(labels).long()


network = getattr(torch_networks, name)()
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
