import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyklr.chips.spelling import class_key, merges, spellings

COMPOSED = "véhicule"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)


@pytest.mark.parametrize(
    "labels",
    [
        ["BRDM2", "BRDM_2", "brdm-2", "Brdm 2", "BRDM–2", "ＢＲＤＭ２"],
        ["ZSU234", "ZSU_23_4", "ZSU-23-4"],
        [COMPOSED, DECOMPOSED, COMPOSED.upper()],
    ],
)
def test_one_class(labels):
    assert len({class_key(label) for label in labels}) == 1


@pytest.mark.parametrize(
    "labels",
    [["1", "-1", "01", "1.0"], ["1_10", "11_0"], ["v1.5", "v15"], ["A", "A-", "A+"], ["e", "é"]],
)
def test_different_classes(labels):
    assert len(set(spellings(labels).values())) == len(labels)


def test_which_spelling_is_kept():
    assert set(spellings(["BRDM_2", "BRDM_2", "BRDM2"]).values()) == {"BRDM2"}
    assert set(spellings(["Tank", "tank", "tank"]).values()) == {"tank"}
    assert set(spellings([DECOMPOSED, COMPOSED]).values()) == {COMPOSED}
    assert spellings(["BRDM2", "Tank", "tank"], ["brdm_2", "Tank", "tank"]) == {
        "BRDM2": "brdm_2",
        "Tank": "Tank",
        "tank": "tank",
    }


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        (["0", "1.0", "02", "7", "-1", "x"], [0, 1, 2], [0, 1, 2, 7, -1, "x"]),
        (["0", "1"], [0.0, 1.0], [0.0, 1.0]),
        (["true", "0"], [False, True], [True, False]),
        ([0, 3], ["0", "1"], ["0", "3"]),
    ],
)
def test_labels_take_the_type_of_a_models_classes(labels, classes, expected):
    assert repr(list(map(spellings(labels, classes).get, labels))) == repr(expected)


def test_a_merge_of_unicode_forms_shows_the_difference():
    assert merges(spellings([COMPOSED, DECOMPOSED, "other"])) == [
        f"Labels spelt 've\\u0301hicule' count as the class '{COMPOSED}'."
    ]


@given(st.lists(st.text("aAéÉ1_- ", min_size=1, max_size=3), min_size=1), st.randoms())
def test_the_classes_depend_on_neither_order_nor_a_second_pass(labels, random):
    chosen = spellings(labels)
    assert spellings(random.sample(labels, len(labels))) == chosen
    assert not merges(spellings(chosen.values()))
    assert all(class_key(label) == class_key(name) for label, name in chosen.items())
