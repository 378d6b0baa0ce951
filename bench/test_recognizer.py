"""The default recognizer on chips in memory, against a CNN's forward pass."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from bench import workloads
from pyklr import Recognizer

# AConvNet (Chen, Wang, Xu and Jin, 2016): channels, kernel size, and whether it is max-pooled.
LAYERS = [(16, 5, True), (32, 5, True), (64, 6, True), (128, 5, False), (10, 3, False)]


def aconvnet():
    """Untrained, which takes the same time."""
    rng, nodes, weights, channels = np.random.default_rng(0), [], [], 1

    def add(operator, *inputs, **attributes):
        source = nodes[-1].output[0] if nodes else "chips"
        nodes.append(
            helper.make_node(operator, [source, *inputs], [f"x{len(nodes)}"], **attributes)
        )

    for i, (width, size, pooled) in enumerate(LAYERS):
        kernel = rng.normal(size=(width, channels, size, size)) / (size * channels**0.5)
        weights.append(numpy_helper.from_array(np.float32(kernel), f"w{i}"))
        weights.append(numpy_helper.from_array(np.zeros(width, np.float32), f"b{i}"))
        add("Conv", f"w{i}", f"b{i}")
        if i + 1 < len(LAYERS):
            add("Relu")
        if pooled:
            add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
        channels = width
    chips = helper.make_tensor_value_info("chips", TensorProto.FLOAT, ["m", 1, 88, 88])
    scores = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, ["m", 10, 1, 1])
    graph = helper.make_graph(nodes, "aconvnet", [chips], [scores], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return onnxruntime.InferenceSession(model.SerializeToString())


@pytest.mark.parametrize("count", [1, None])
@pytest.mark.parametrize("contender", ["AConvNet", "native"])
def test_recognize(timed, contender, count):
    train, labels, tests, truth = workloads.chips()
    tests, case = tests[:count], "recognize" + ", one chip" * (count == 1)
    if contender == "native":
        model = Recognizer().fit(train, labels)
        out = timed(case, contender, lambda: model.recognize(tests))
        if count is None:
            timed.note(accuracy=np.mean(out.label == truth))
        return
    session, crops = aconvnet(), np.ascontiguousarray(tests[:, None, 20:108, 20:108])
    # It runs fastest on small batches, whose activations stay in cache.
    batches = [{"chips": crops[i : i + 16]} for i in range(0, len(crops), 16)]
    timed(case, contender, lambda: [session.run(None, batch) for batch in batches])


@pytest.mark.slow
@pytest.mark.parametrize("contender", ["exact fit", "native"])
def test_fit(timed, contender):
    train, labels, tests, truth = workloads.chips()
    model = Recognizer(exact=contender == "exact fit")
    timed("fit a recognizer", contender, lambda: model.fit(train, labels), rounds=3)
    timed.note(accuracy=model.score(tests, truth))
