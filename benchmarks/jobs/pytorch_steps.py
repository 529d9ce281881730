"""Steps in eager PyTorch: pytorch_steps.py NETWORK"""

import sys
import time

import step_data
import torch
import torch_networks

network = getattr(torch_networks, sys.argv[1])()
for parameter in network.parameters():
    parameter.data = torch.from_numpy(step_data.first_weights(parameter.detach().numpy()))
inputs, labels = map(torch.from_numpy, step_data.batch(sys.argv[1]))
optimizer, marks, losses = torch.optim.Adam(network.parameters(), 1e-3), [], []
for _ in range(step_data.STEPS):
    optimizer.zero_grad()
    logits = network(inputs)
    logits, classes = (logits.flatten(0, 1), labels.flatten()) if logits.ndim == 3 else (logits, labels)
    loss = torch.nn.functional.cross_entropy(logits, classes.long())
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
    marks.append(time.perf_counter())
step_data.report(marks, losses)
