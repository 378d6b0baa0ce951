import ast
from pathlib import Path

import pytest
from sklearn.utils.estimator_checks import check_estimator

import pyklr
from pyklr import baselines


@pytest.mark.parametrize(
    "estimator",
    [
        baselines.SRClassifier(),
        baselines.KSRClassifier(),
        baselines.KSRPClassifier(),
        baselines.KSRDRClassifier(),
        baselines.C45Classifier(),
        baselines.CARTClassifier(cv=2, candidates=2),
    ],
    ids=repr,
)
def test_scikit_learn_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_only_reproduce_imports_the_baselines():
    root = Path(pyklr.__file__).parent
    importers = {
        path.relative_to(root).parts[0]
        for path in root.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom) and "baselines" in ast.unparse(node)
    }
    assert importers == {"baselines", "reproduce"}
