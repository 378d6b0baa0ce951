import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyklr import KLRClassifier, ModelError, PyklrError, Recognizer
from pyklr.classifier.matrices import inverse
from pyklr.classifier.solvers import fast, plan
from pyklr.features.paper import PaperRecipe
from pyklr.features.recipes import RECIPES, require_listed
from pyklr.recognition.export import export_onnx
from tests.support import FAST_BACKENDS, simulated

CHIPS, LABELS = simulated(140)
TESTS = simulated(15, seed=1)[0]
BACKENDS = [*FAST_BACKENDS, "numpy"]
RELEASED = Path(__file__).parent / "released"


def assert_same_decisions(loaded, original, atol=0.0):
    got, expected = loaded.recognize(TESTS), original.recognize(TESTS)
    np.testing.assert_array_equal(got.label, expected.label)
    np.testing.assert_allclose(got.novelty, expected.novelty, rtol=0, atol=atol)
    assert loaded.describe() == original.describe()
    assert loaded.fingerprint == original.fingerprint


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.klr"
    Recognizer("paper").fit((CHIPS[::70] * 40).astype(np.uint8), LABELS[::70]).save(path)
    return path


def rewritten(source, target, change_header=None, **members):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = members.get(name.removesuffix(".npy"), old.read(name))
            if name.endswith(".json") and change_header:
                change_header(header := json.loads(content))
                content = json.dumps(header)
            new.writestr(name, content)
    return target


@pytest.mark.parametrize("saver", BACKENDS)
@pytest.mark.parametrize("n_atoms", [None, 60])
def test_a_model_saved_with_one_back_end_loads_with_any(tmp_path, saver, n_atoms):
    classifier = KLRClassifier(gamma=2, n_atoms=n_atoms, backend=saver)
    original = Recognizer("paper", classifier, keep=0.9, shadow="down").fit(CHIPS, LABELS)
    original.save(tmp_path / "m.klr")
    for loader in BACKENDS:
        loaded = Recognizer.load(tmp_path / "m.klr", backend=loader)
        assert loaded.classifier_.backend_ == loader
        assert_same_decisions(loaded, original, atol=0 if loader == saver else 1e-3)


def test_loading_repeats_none_of_the_fit_but_a_stale_cache_is_rebuilt(tmp_path, monkeypatch):
    original = Recognizer(exact=True).fit(CHIPS, LABELS).calibrate(TESTS, 0.8)
    original.save(tmp_path / "m.klr")
    with monkeypatch.context() as patch:
        patch.delattr(inverse, "invert_in_place")
        patch.delattr(plan, "Planner")
        assert_same_decisions(Recognizer.load(tmp_path / "m.klr"), original)
    monkeypatch.setattr(fast, "_CACHE_VERSION", 2)
    zeros = io.BytesIO()
    np.save(zeros, np.zeros(3))
    stale = rewritten(tmp_path / "m.klr", tmp_path / "s.klr", **{"cache.inverse": zeros.getvalue()})
    assert_same_decisions(Recognizer.load(stale), original, atol=1e-5)


def test_scoring_from_a_file_imports_nothing_heavy(small):
    code = (
        "import sys, numpy, pyklr;"
        "pyklr.Recognizer.load(sys.argv[1]).recognize(numpy.ones((1, 80, 80)));"
        "print(*{'sklearn', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, small], text=True) == "\n"


@pytest.mark.parametrize(
    "change",
    [lambda header: header.update(format=3), lambda header: header["features"].update(version=99)],
)
def test_a_newer_release_is_named(small, tmp_path, change):
    with pytest.raises(ModelError, match=r"new\.klr: .*newer release.*upgrade"):
        Recognizer.load(rewritten(small, tmp_path / "new.klr", change))


def test_a_pickle_inside_is_never_run(small, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    pickled = io.BytesIO()
    np.save(pickled, np.array([Trap()]), allow_pickle=True)
    with pytest.raises(ModelError, match="damaged"):
        Recognizer.load(rewritten(small, tmp_path / "m.klr", classes=pickled.getvalue()))
    assert not (tmp_path / "ran").exists()


def test_other_files_are_named(tmp_path):
    (tmp_path / "empty.klr").touch()
    np.savez(tmp_path / "stack.npz", chips=TESTS[:1])
    for name in ("empty.klr", "stack.npz", "missing.klr", ""):
        with pytest.raises(ModelError, match=f"^{tmp_path / name}: "):
            Recognizer.load(tmp_path / name)


@settings(max_examples=400)
@given(st.data())
def test_damage_is_refused_or_harmless(small, data):
    content = bytearray(small.read_bytes())
    with zipfile.ZipFile(small) as archive:
        starts = [member.header_offset for member in archive.infolist()] + [archive.start_dir]
    near_structure = st.builds(int.__add__, st.sampled_from(starts), st.integers(0, 700))
    at = data.draw(near_structure | st.integers(0, len(content))) % len(content)
    length = data.draw(st.sampled_from([1, 1, 1, 4, len(content)]))
    content[at : at + length] = data.draw(st.binary(min_size=min(length, 4), max_size=4))
    (path := small.with_name("damaged.klr")).write_bytes(content)
    try:
        loaded = Recognizer.load(path)
    except ModelError as error:
        assert str(error).startswith(f"{path}: ")  # noqa: PT017
    else:
        assert_same_decisions(loaded, Recognizer.load(small))


@pytest.mark.parametrize("is_compact", [False, True])
@settings(max_examples=150)
@given(data=st.data())
def test_a_header_with_a_wrong_value_is_refused_or_works(small, is_compact, data):
    def change(header):
        while (
            isinstance(header[key := data.draw(st.sampled_from(sorted(header)))], dict)
            and header[key]
        ):
            header = header[key]
        header[key] = data.draw(st.sampled_from([None, -1, 0, 7, 1e300, "x", "linear", [], {}]))

    source = RELEASED / "2-compact.klr" if is_compact else small
    try:
        loaded = Recognizer.load(rewritten(source, small.with_name("edited.klr"), change))
    except ModelError:
        return
    assert set(loaded.recognize(TESTS).label) <= set(LABELS)


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize(
    "file", ["1-robust", "1-paper-atoms", "2-paper", "2-paper-atoms", "2-compact", "2-general"]
)
def test_released_files_open_and_decide_as_they_did(name, file):
    """Never regenerate these. They hold simulated chips, and stand for users' files."""
    loaded = Recognizer.load(RELEASED / f"{file}.klr", backend=name)
    recorded = json.loads((RELEASED / f"{file}.json").read_text())
    out = loaded.recognize(np.load(RELEASED / "chips.npy"))
    assert (out.label.tolist(), out.accepted.tolist()) == (recorded["label"], recorded["accepted"])
    np.testing.assert_allclose(out.novelty, recorded["novelty"], atol=1e-3)
    assert recorded["description"].items() <= json.loads(json.dumps(loaded.describe())).items()
    np.testing.assert_array_equal(loaded.classes_[out.scores.argmax(axis=1)], out.label)
    np.testing.assert_allclose(
        out.scores, recorded.get("scores", out.scores / out.scores.sum(1)[:, None]), atol=1e-3
    )
    np.testing.assert_allclose(out.azimuth, recorded.get("azimuth", np.nan), atol=0.1)


@pytest.mark.parametrize("file", ["1-robust", "2-paper", "2-compact"])
def test_released_files_still_hold_their_chips(file):
    loaded, chips = Recognizer.load(RELEASED / f"{file}.klr"), np.load(RELEASED / "chips.npy")
    shown = loaded.explain(chips[0])
    itself = loaded.explain(shown.crops[0])
    assert (itself.chips[0], itself.labels[0], itself.label) == (
        shown.chips[0],
        *[shown.labels[0]] * 2,
    )
    before = loaded.describe()
    after = loaded.partial_fit(chips[:2], ["new", "new"]).describe()
    assert (after["kind"], after["classes"]) == (before["kind"], before["classes"] | {"new": 2})


class Brighter(PaperRecipe):
    def _features(self, pixels):
        return super()._features(pixels**2)


def test_a_recipe_that_would_reload_as_another_is_not_written(tmp_path):
    tweaked = PaperRecipe(10)
    tweaked.gamma = 40
    for recipe in (Brighter(10), tweaked):
        with pytest.raises(PyklrError, match="not pyklr's own 'paper'"):
            require_listed(recipe)
    model = Recognizer(Brighter(10)).fit(*simulated(5))
    for write in (model.save, lambda path: export_onnx(model, path)):
        with pytest.raises(PyklrError, match="Brighter features"):
            write(tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_files_keep_their_version_of_a_recipe_when_another_is_added(tmp_path, monkeypatch):
    chips, labels = simulated(5)
    old = Recognizer("paper").fit(chips, labels)
    old.save(tmp_path / "old.klr")
    monkeypatch.setattr(Brighter, "version", 2)
    monkeypatch.setitem(RECIPES, ("paper", 2), Brighter)
    Recognizer("paper").fit(chips, labels).save(tmp_path / "new.klr")
    kinds = [type(Recognizer.load(tmp_path / name).recipe) for name in ("old.klr", "new.klr")]
    assert kinds == [PaperRecipe, Brighter]
