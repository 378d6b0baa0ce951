"""The rule that `rule="auto"` takes for an exact fit."""

import numpy as np

from pyklr import reference
from pyklr.classifier.leave_out import LeftOut, duplicate_families, informative_rows
from pyklr.classifier.model import Model
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import split

_PROBES = 400
_TILE_ENTRIES = 2**22


def working_rule(model: Model) -> str:
    """The paper's rule, unless left-out samples show that it fails where the ridge rule works.

    Residuals see only the subspace that a class spans. Under a linear or odd kernel, x and −x span
    the same one, and so do all classes that have more samples than there are features.
    """
    dictionary = model.dictionary
    if dictionary.kernel.name == "rbf":  # Distinct samples are independent under this kernel.
        return "gram"
    families = duplicate_families(dictionary.samples)
    rows = informative_rows(dictionary.labels, families, _PROBES)
    if not len(rows):
        return "gram"
    with blas_threads(1):
        left_out = LeftOut.of(dictionary, rows, families)
        alpha = left_out.coefficients(model.solver.inverse)
        residuals = np.zeros((len(rows), len(dictionary.groups)))
        for part in split(len(dictionary), max(_TILE_ENTRIES // len(dictionary), 1)):
            k, gram = left_out.k[:, part], dictionary.gram(part).T
            residuals += reference.gram_residuals(k, gram, alpha, dictionary.groups)
    truth = dictionary.labels[rows]
    by_gram = residuals.argmin(axis=1) == truth
    by_ridge = reference.ridge_scores(alpha, dictionary.groups).argmax(axis=1) == truth
    won, lost = np.sum(by_ridge & ~by_gram), np.sum(by_gram & ~by_ridge)
    # The lead must be one that matters, and more than chance would give.
    return "ridge" if won - lost > max(0.05 * len(rows), 1.5 * np.sqrt(won + lost)) else "gram"
