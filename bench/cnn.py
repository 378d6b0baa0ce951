"""AConvNet (Chen, Wang, Xu and Jin, 2016), a small CNN for MSTAR, in ONNX Runtime."""

from pathlib import Path
from timeit import repeat

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from bench import workloads
from pyklr.chips.crop import centre

# Channels, kernel size, and whether it is max-pooled.
LAYERS = [(16, 5, True), (32, 5, True), (64, 6, True), (128, 5, False), (10, 3, False)]
SIDE = 88
WEIGHTS = Path(__file__).parents[1] / f".benchmarks/aconvnet-{workloads.SOURCE}.npz"


def prepared(chips, side=SIDE):
    """Central root magnitudes, whose gain is taken out. No benchmark times this."""
    roots = np.sqrt(chips[:, None, *centre(*chips.shape[1:], side)])
    return np.float32(roots / roots.mean(axis=(2, 3), keepdims=True) - 1)


def weights():
    """Each layer's kernel and bias. Before train_cnn.py they are random, and take as long."""
    if WEIGHTS.exists():
        arrays = [*np.load(WEIGHTS).values()]
        return [*zip(arrays[::2], arrays[1::2], strict=True)]
    rng, depths = np.random.default_rng(0), [1, *(width for width, _, _ in LAYERS)]
    return [
        (rng.normal(size=(width, depth, size, size)) / (size * depth**0.5), np.zeros(width))
        for (width, size, _), depth in zip(LAYERS, depths, strict=False)
    ]


def session():
    nodes, constants = [], []

    def add(operator, *inputs, **attributes):
        source = nodes[-1].output[0] if nodes else "chips"
        nodes.append(
            helper.make_node(operator, [source, *inputs], [f"x{len(nodes)}"], **attributes)
        )

    for i, ((kernel, bias), (_, _, pooled)) in enumerate(zip(weights(), LAYERS, strict=True)):
        constants.append(numpy_helper.from_array(np.float32(kernel), f"w{i}"))
        constants.append(numpy_helper.from_array(np.float32(bias), f"b{i}"))
        add("Conv", f"w{i}", f"b{i}")
        if i + 1 < len(LAYERS):
            add("Relu")
        if pooled:
            add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    chips = helper.make_tensor_value_info("chips", TensorProto.FLOAT, ["m", 1, SIDE, SIDE])
    scores = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, ["m", 10, 1, 1])
    graph = helper.make_graph(nodes, "aconvnet", [chips], [scores], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return onnxruntime.InferenceSession(model.SerializeToString())


def forward_pass(chips):
    """A call that gives each batch's scores, at the batch size that is fastest here."""
    network, crops = session(), prepared(chips)

    def in_batches(size, most=None):
        batches = [{"chips": crops[i : i + size]} for i in range(0, len(crops[:most]), size)]
        return lambda: [network.run(None, batch)[0] for batch in batches]

    sizes = [2**power for power in range(10)]
    return in_batches(
        min(sizes, key=lambda size: min(repeat(in_batches(size, 512), number=1, repeat=3)))
    )
