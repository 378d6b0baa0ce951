"""The classifier as an ONNX graph of standard operators, from features to the decision."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from pyklr.classifier.compact.model import LEAST_EXPLAINED, CompactModel
from pyklr.classifier.compact.sphere import LEAST_LENGTH
from pyklr.classifier.model import Model
from pyklr.dictionary import Dictionary
from pyklr.errors import PyklrError, import_extra
from pyklr.features.recipes import require_listed
from pyklr.rules import GAINS, RESIDUALS, RIDGE, RULES
from pyklr.runtime.atomic import atomic_write
from pyklr.version import __version__

if TYPE_CHECKING:
    from pyklr.recognition.recognizer import Recognizer
    from pyklr.recognition.trained import Trained

_OPSET, _IR_VERSION = 17, 8
_KERNELS = ("rbf", "linear", "poly", "sigmoid")
_MOST_BYTES = 2**31 - 2**20  # protobuf's limit for one file


class _Graph:
    """`graph.Op(inputs, attributes)` adds a node and names its output. Arrays become constants."""

    def __init__(self) -> None:
        self.onnx = import_extra("onnx", "onnx")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, output: str = "", **attributes: Any) -> str:
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            output = output or f"{operator}{len(self.nodes)}"
            self.nodes.append(self.onnx.helper.make_node(operator, names, [output], **attributes))
            return output

        return add

    def constant(self, value: Any) -> str:
        name, array = f"constant{len(self.constants)}", np.asarray(value)
        array = array.astype(np.float64) if array.dtype == np.float32 else array
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return name

    def total(self, values: str) -> str:
        """Each row's sum, as a column."""
        return self.ReduceSum(values, np.array([1], np.int64))

    def within(self, values: str, least: float, most: float) -> str:
        return self.Min(self.Max(values, least), most)

    def dot(self, left: str, right: str) -> str:
        return self.total(self.Mul(left, right))


def export_onnx(recognizer: "Recognizer", path: str | os.PathLike[str]) -> None:
    """Write the classifier and its threshold in standard ONNX operators. It needs the `onnx` extra.

    The graph takes (chips, features) float32, and gives (chips,) `label`, `novelty` and `accepted`.

    Parameters
    ----------
    recognizer : Recognizer
        A fitted recognizer.
    path : str or Path
        The file to write.

    Examples
    --------
    >>> import onnx
    >>> from pyklr import Recognizer
    >>> from pyklr.chips.simulate import simulate_chips
    >>> chips = simulate_chips(12, n_classes=2)
    >>> model = Recognizer(exact=True).fit(chips)
    >>> export_onnx(model, "model.onnx")
    >>> [port.name for port in onnx.load("model.onnx").graph.output]
    ['label', 'novelty', 'accepted']
    """
    trained, graph = recognizer.trained, _Graph()
    onnx = graph.onnx
    require_listed(trained.recipe)
    kind = trained.classes.dtype.kind
    classes = trained.classes.astype(
        {"U": object, "S": object, "f": float}.get(kind, trained.classes.dtype)
    )
    _decide(graph, trained, classes)

    def port(name: str, dtype: Any, *shape: int) -> Any:
        element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return onnx.helper.make_tensor_value_info(name, element, ["chips", *shape])

    inputs = [port("features", np.float32, trained.recipe.n_features)]
    outputs = [port("label", classes.dtype), port("novelty", np.float64), port("accepted", bool)]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "klr", inputs, outputs, graph.constants),
        opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="pyklr",
        producer_version=__version__,
    )
    recipe = trained.recipe
    facts = {"features": recipe.name, "features_version": recipe.version, "crop": recipe.window}
    facts |= recipe.describe() | vars(recognizer.convention)
    if spacing := recognizer.convention.turned(trained.spacing):  # on the axes of the host's chips
        facts["spacing"] = ",".join(map(str, spacing))
    onnx.helper.set_model_props(model, {key: str(value) for key, value in facts.items()})
    with atomic_write(path) as file:
        file.write(model.SerializeToString())


def _decide(g: _Graph, trained: "Trained", classes: np.ndarray) -> None:
    model, features = trained.model, g.Cast("features", to=g.onnx.TensorProto.DOUBLE)
    if isinstance(model, CompactModel):
        best, novelty = _judged_compactly(g, model, features)
        score = novelty
    else:
        best, novelty, score = _judged(g, model, features, trained.rejection.score == "nmr")
    not_blank = g.Greater(g.dot(features, features), 0.0)
    accepted = g.And(g.LessOrEqual(score, trained.threshold), not_blank)
    flat = np.array([-1], np.int64)
    g.Gather(classes, g.Reshape(best, flat), output="label")
    g.Reshape(g.Where(not_blank, novelty, 1.0), flat, output="novelty")
    g.Reshape(accepted, flat, output="accepted")


def _judged_compactly(g: _Graph, model: CompactModel, features: str) -> tuple[str, str]:
    """The label and the novelty, by the steps of `Sphere` and `Blend`."""
    dictionary, sphere, blend = model.dictionary, model.projection, model.blend
    _, gain, offset, height = sphere.layout
    centred = g.Sub(features, sphere.centre)
    parts = np.split(sphere.axes, [sphere.n_components, -1], axis=1)
    inside, shrunk, switch = (g.MatMul(centred, axes) for axes in parts)
    whole = g.Max(g.Sub(g.Mul(g.dot(centred, centred), gain**2), g.dot(shrunk, shrunk)), 0.0)
    outside = g.Sqrt(g.Max(g.Sub(whole, g.dot(inside, inside)), 0.0))
    shape = g.Div(g.Concat(inside, outside, axis=1), g.within(g.Sqrt(whole), LEAST_LENGTH, 1.0))
    switch = g.Mul(g.within(g.Add(switch, offset), 0.0, 1.0), height)
    scaled, squared_scale, _ = _kernel_vectors(g, dictionary, g.Concat(shape, switch, axis=1))
    k, shares = g.Mul(scaled, g.Sqrt(squared_scale)), []
    for group, matrix in zip(dictionary.groups, model.explaining_maps, strict=True):
        own = g.Gather(k, np.arange(group.start, group.stop, dtype=np.int64), axis=1)
        image = g.MatMul(own, matrix)
        shares.append(g.dot(image, image))
    ridge = g.MatMul(k, dictionary.weights)
    logs = g.Log(g.within(g.Concat(*shares, axis=1), LEAST_EXPLAINED, 1.0))
    best = g.ArgMax(g.Add(ridge, g.Mul(logs, blend.in_scores)), axis=1)
    own_ridge, own_log = (g.GatherElements(each, best, axis=1) for each in (ridge, logs))
    miss = g.Add(g.Sub(g.dot(ridge, ridge), g.Mul(own_ridge, 2.0)), 1.0)
    depth = g.Sub(g.Mul(miss, blend.doubt), g.Mul(own_log, blend.in_novelty))
    return best, g.Sub(1.0, g.Exp(g.Neg(g.Max(depth, 0.0))))


def _judged(g: _Graph, model: Model, features: str, by_nmr: bool) -> tuple[str, str, str]:
    """The label, the novelty and the reject score, by the reference's equations."""
    dictionary, ranking = model.dictionary, RULES[model.rule].ranking
    if ranking is None or dictionary.kernel.name not in _KERNELS:
        raise PyklrError(
            f"ONNX export does not cover the {model.rule} rule with the "
            f"{dictionary.kernel.name} kernel: fit with the default ones"
        )
    needs_residuals = ranking == RESIDUALS or by_nmr
    entries = (1 + needs_residuals) * len(dictionary) ** 2 + np.square(dictionary.counts).sum()
    if 8 * (entries + dictionary.samples.size) > _MOST_BYTES:
        raise PyklrError(
            f"a dictionary of {len(dictionary):,} samples passes ONNX's limit of 2 GB a file: "
            "fit with fewer atoms"
        )
    if model.projection:
        features = g.MatMul(g.Sub(features, model.projection.centre), model.projection.axes)
    k, squared_scale, diagonal = _kernel_vectors(g, dictionary, features)
    residuals, gains, sums = [], [], []
    for group in dictionary.groups:
        rows = np.arange(group.start, group.stop, dtype=np.int64)
        strip = dictionary.gram(group)
        alpha = g.MatMul(k, model.solver.inverse[group].T)
        twice_own = g.Mul(g.Gather(k, rows, axis=1), 2.0)
        gains.append(g.dot(alpha, g.Sub(twice_own, g.MatMul(alpha, strip[:, group]))))
        if ranking == RIDGE and not dictionary.has_atoms:
            sums.append(g.total(alpha))
        if needs_residuals:
            difference = g.Sub(k, g.MatMul(alpha, strip))
            residuals.append(g.dot(difference, difference))
    all_gains = g.Concat(*gains, axis=1)
    all_residuals = g.Concat(*residuals, axis=1) if needs_residuals else ""
    if ranking == RESIDUALS:
        best = g.ArgMin(all_residuals, axis=1)
    elif ranking == GAINS:
        best = g.ArgMax(all_gains, axis=1)
    else:
        scores = g.Concat(*sums, axis=1) if sums else g.MatMul(k, dictionary.weights)
        best = g.ArgMax(scores, axis=1)

    explained = g.Div(g.Mul(g.GatherElements(all_gains, best, axis=1), squared_scale), diagonal)
    novelty = g.Max(g.Sub(1.0, explained), 0.0)
    if not dictionary.kernel.definite:
        novelty = g.Mul(novelty, np.nan)
    if by_nmr:
        return best, novelty, g.Div(g.ReduceMin(all_residuals, axes=[1]), g.total(all_residuals))
    return best, novelty, novelty


def _kernel_vectors(g: _Graph, dictionary: Dictionary, features: str) -> tuple[str, Any, Any]:
    """Scaled kernel vectors as in `reference.kernel_vectors`, the scale squared, and κ(y,y)."""
    kernel, samples = dictionary.kernel, dictionary.samples
    if kernel.name == "rbf":
        centre, samples, squared_radii = dictionary.centred
        features = g.Sub(features, centre)
        products = g.MatMul(features, 2 * kernel.gamma * samples.T)
        exponents = g.Sub(products, kernel.gamma * squared_radii)
        shift = g.ReduceMax(exponents, axes=[1])
        nearest = g.Sub(shift, g.Mul(g.dot(features, features), kernel.gamma))
        return g.Exp(g.Sub(exponents, shift)), g.Exp(g.Mul(nearest, 2.0)), 1.0

    def of_products(products: str) -> str:
        if kernel.name == "linear":
            return products
        inner = g.Add(g.Mul(products, kernel.gamma), kernel.coef0)
        return g.Tanh(inner) if kernel.name == "sigmoid" else g.Pow(inner, float(kernel.degree))

    return of_products(g.MatMul(features, samples.T)), 1.0, of_products(g.dot(features, features))
