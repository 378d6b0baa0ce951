import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from pyklr.baselines import C45Classifier, CARTClassifier
from pyklr.baselines.c45 import Node, best_test, error_limit


def outline(node):
    if not node.children:
        return node.counts.tolist()
    return (node.feature, node.threshold, *map(outline, node.children))


def noisy_threshold(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((400, 3))
    return X, (X[:, 0] > 0.5) ^ (rng.random(400) < 0.15)


def test_c45_grows_the_tree_that_weka_j48_prints_for_iris():
    length, width = 2, 3
    narrow = (length, 4.9, [0, 47, 1], (width, 1.5, [0, 0, 3], [0, 2, 1]))
    expected = (width, 0.6, [50, 0, 0], (width, 1.7, narrow, [0, 1, 45]))
    X, y = load_iris(return_X_y=True)
    model = C45Classifier().fit(X, y)
    assert outline(model.tree_) == expected
    assert model.score(X, y) == 147 / 150


def test_c45_prefers_gain_ratio_to_gain():
    # In bits: feature 0 gains 0.278 at a ratio of 0.278, feature 1 gains 0.236 at 0.328, and
    # feature 2 gains 0.029, which lowers the average that a test must reach.
    y = np.repeat([0, 1], 50)
    X = np.zeros((100, 3))
    X[40:50, 0] = X[60:, 0] = X[80:, 1] = X[30:50, 2] = X[70:, 2] = 1
    assert DecisionTreeClassifier(criterion="entropy").fit(X, y).tree_.feature[0] == 0
    assert best_test(X, np.eye(2)[y], least=2) == (1, 0)
    assert best_test(X[:, :2], np.eye(2)[y], least=2) == (0, 0)


@pytest.mark.parametrize(("wrong", "cases"), [(0, 1), (0, 6), (0, 9), (1, 16)])
def test_error_limit_is_the_binomial_bound(wrong, cases):
    rate = error_limit(wrong, cases, 0.25)
    chance = (1 - rate) ** cases + wrong * cases * rate * (1 - rate) ** (cases - 1)
    assert chance == pytest.approx(0.25)


def test_c45_replaces_a_subtree_by_a_leaf_that_is_expected_to_err_less():
    # Pure leaves of 15 and 2 are expected to make 1.33 + 1.00 errors. One leaf makes 3.70.
    # With leaves of 6, 1 and 9 it is 1.24 + 0.75 + 1.28 against 2.55.
    X, y = np.arange(17.0)[:, None], np.arange(17) >= 15
    assert outline(C45Classifier().fit(X, y).tree_) == (0, 14, [15, 0], [0, 2])
    leaf = Node(np.zeros(2))
    tree = Node(leaf.counts, 0, 5, (leaf, Node(leaf.counts, 0, 6, (leaf, leaf))))
    members = np.eye(2)[(np.arange(16) == 6).astype(int)]
    assert outline(C45Classifier()._prune(tree, X, members, np.arange(16))) == [15, 1]


def test_c45_raises_a_branch_that_does_as_well_as_its_parent():
    X, members = np.arange(20.0)[:, None], np.eye(2)[np.repeat([0, 1], 10)]
    leaf = Node(np.zeros(2))
    tree = Node(leaf.counts, 0, 1, (leaf, Node(leaf.counts, 0, 9, (leaf, leaf))))
    pruned = C45Classifier()._prune(tree, X, members, np.arange(20))
    assert outline(pruned) == (0, 9, [10, 0], [0, 10])


@pytest.mark.parametrize("seed", range(3))
def test_cart_prunes_noise_back_to_the_true_rule(seed):
    X, y = noisy_threshold(seed)
    tree = CARTClassifier(candidates=100).fit(X, y).tree_
    assert DecisionTreeClassifier().fit(X, y).get_n_leaves() > 40
    assert tree.get_n_leaves() == 2
    assert (tree.tree_.feature[0], tree.tree_.threshold[0]) == (0, pytest.approx(0.5, abs=0.02))
