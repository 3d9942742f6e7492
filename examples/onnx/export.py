#!/usr/bin/env python3
"""Trains a small convolutional network on the digits in PyTorch, and writes it as digits.onnx."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

table = torch.from_numpy(np.loadtxt(Path(__file__).parents[1] / "data/digits.csv", np.float32, delimiter=","))
images, labels = table[:1500, :64].reshape(-1, 1, 8, 8) / 16, table[:1500, 64].long()

torch.manual_seed(0)
net = nn.Sequential(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(128, 10))
optimizer = torch.optim.Adam(net.parameters(), lr=0.02)
for _ in range(150):
    optimizer.zero_grad()
    nn.functional.cross_entropy(net(images), labels).backward()
    optimizer.step()

program = torch.onnx.export(
    net.eval(), (images[:2],), input_names=["image"], output_names=["scores"], dynamic_shapes=[{0: "batch"}]
)
# The exporter notes the paths of its own sources in each node.
for node in program.model.graph:
    node.metadata_props.clear()
program.save("digits.onnx")
