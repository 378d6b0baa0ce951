"""Trains AConvNet on the benchmarks' training chips, so that it has an accuracy beside its time.

Batch normalization helps it to learn, and is then folded into the convolutions, where it is free.
"""

import numpy as np
import torch
from torch import nn

from bench import cnn, workloads

EPOCHS, BATCH, MOST_SHIFT = 60, 32, 4


def network():
    layers, depth = [], 1
    for width, size, pooled in cnn.LAYERS[:-1]:
        layers += [nn.Conv2d(depth, width, size), nn.BatchNorm2d(width), nn.ReLU()]
        layers += [nn.MaxPool2d(2) if pooled else nn.Dropout(0.5)]
        depth = width
    return nn.Sequential(*layers, nn.Conv2d(depth, *cnn.LAYERS[-1][:2]), nn.Flatten())


def trained(chips, labels):
    crops = cnn.prepared(chips, cnn.SIDE + 2 * MOST_SHIFT)
    windows = np.lib.stride_tricks.sliding_window_view(crops, (cnn.SIDE,) * 2, axis=(2, 3))
    numbers, rng = np.unique(labels, return_inverse=True)[1], np.random.default_rng(0)
    model, steps = network().to(memory_format=torch.channels_last), len(crops) // BATCH
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=EPOCHS * steps)
    for _ in range(EPOCHS):
        for rows in np.array_split(rng.permutation(len(crops)), steps):
            moved = windows[rows, :, *rng.integers(2 * MOST_SHIFT + 1, size=(2, len(rows)))]
            scores, wanted = model(torch.tensor(moved)), torch.tensor(numbers[rows])
            optimizer.zero_grad()
            nn.functional.cross_entropy(scores, wanted, label_smoothing=0.1).backward()
            optimizer.step()
            schedule.step()
    return model.eval()


def folded(model):
    hidden = [nn.utils.fuse_conv_bn_eval(model[i], model[i + 1]) for i in range(0, 16, 4)]
    layers = [*hidden, model[-2]]
    return [part.detach().numpy() for layer in layers for part in (layer.weight, layer.bias)]


if __name__ == "__main__" and not cnn.WEIGHTS.exists():
    torch.manual_seed(0)
    cnn.WEIGHTS.parent.mkdir(exist_ok=True)
    np.savez(cnn.WEIGHTS, *folded(trained(*workloads.chips()[:2])))
