import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from pyklr import KLRClassifier, Recognizer
from pyklr.cli import main
from pyklr.errors import ModelError
from pyklr.recognition.export import export_onnx
from pyklr.recognition.export.klrx import library_parts
from pyklr.reproduce.protocols import load_split
from tests.support import simulated

CHIPS, LABELS = simulated(40)
TESTS = np.vstack([simulated(30, 4, seed=1)[0], np.zeros((1, 128, 128), np.float32)])


def assert_exported_alike(model, chips, path):
    export_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    assert {node.domain for node in onnx.load(path).graph.node} == {""}
    features = model.recipe.extract(model._crops(chips))
    label, novelty, accepted = onnxruntime.InferenceSession(path).run(None, {"features": features})
    expected, not_blank = model.recognize(chips), features.any(axis=1)
    assert label[not_blank].tolist() == expected.label[not_blank].tolist()
    np.testing.assert_allclose(novelty, expected.novelty, atol=1e-3)
    clear = abs(expected.reject_score - model.threshold_) > 1e-3
    np.testing.assert_array_equal(accepted[clear], expected.accepted[clear])
    assert 0 < accepted.sum() < len(accepted)


@pytest.mark.parametrize(
    ("settings", "reject"),
    [
        ({}, "novelty"),
        ({"gamma": 2000, "lam": 1e-4}, "nmr"),
        ({"rule": "feature", "kernel": "poly"}, "novelty"),
        ({"rule": "ridge", "kernel": "linear"}, "nmr"),
        ({"kernel": "sigmoid"}, "nmr"),
        ({"n_atoms": 40}, "novelty"),
        ({"n_atoms": 40, "n_components": 20}, "novelty"),
    ],
)
def test_onnx_runtime_decides_alike(settings, reject, tmp_path):
    labels = LABELS if reject == "novelty" else np.unique(LABELS, return_inverse=True)[1] * 10
    model = Recognizer("paper", KLRClassifier(**settings), 0.9, reject).fit(CHIPS, labels)
    assert_exported_alike(model, TESTS, tmp_path / "m.onnx")


def test_the_compact_model(tmp_path):
    assert_exported_alike(Recognizer().fit(CHIPS, LABELS), TESTS, tmp_path / "m.onnx")


@pytest.mark.parametrize("features", ["paper", "robust"])
@pytest.mark.thorough
def test_on_ten_class(real_data, features, tmp_path):
    model = Recognizer(features, exact=True)
    train, test = load_split("ten-class", real_data / "mstar/jpeg", model.window)
    assert_exported_alike(model.fit(train.crops, train.labels), test.crops, tmp_path / "m.onnx")


def test_the_metadata_says_how_to_prepare_chips(tmp_path):
    model = Recognizer("paper", pixels="power", shadow="left").fit(
        CHIPS, LABELS, spacing=(0.3, 0.2)
    )
    export_onnx(model, tmp_path / "m.onnx")
    facts = {entry.key: entry.value for entry in onnx.load(tmp_path / "m.onnx").metadata_props}
    assert facts.items() >= {"pixels": "power", "shadow": "left", "spacing": "0.3,0.2"}.items()


@pytest.mark.parametrize("released", ["1-robust", "1-paper-atoms", "2-paper"])
def test_a_model_that_the_library_cannot_run_is_refused_with_the_way_out(
    released, tmp_path, capsys
):
    model = Path(__file__).with_name("released") / f"{released}.klr"
    assert main(["export", str(model), "-o", str(tmp_path / "model.klrx")]) == 1
    assert re.search(rf"{released}.klr: .* compact model.* fit again", capsys.readouterr().err)
    assert not any(tmp_path.iterdir())


def test_the_librarys_file_replaces_only_its_own_kind_and_is_no_model(tmp_path, capsys):
    model, out = Path(__file__).with_name("released") / "2-compact.klr", tmp_path / "model.klrx"
    for _ in range(2):
        assert main(["export", str(model), "-o", str(out)]) == 0
    with pytest.raises(ModelError, match=r"for the C\+\+ library"):
        Recognizer.load(out)
    out.write_bytes(model.read_bytes())
    assert main(["export", str(model), "-o", str(out)]) == 2
    assert out.read_bytes() == model.read_bytes()


@pytest.mark.parametrize(("labels", "names"), [([b"a", b"b"], ["a", "b"]), ([7, 10], ["7", "10"])])
def test_the_librarys_class_names_are_plain_text(labels, names):
    parts = library_parts(Recognizer().fit(simulated(1, 2)[0], labels))
    assert [parts["class.0.name"], parts["class.1.name"]] == names
