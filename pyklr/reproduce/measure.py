"""One method on one protocol: accuracy, run time, and how well it tells outliers from targets."""

from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from time import perf_counter
from typing import Any

import numpy as np

from pyklr.classifier.base import ResidualClassifier
from pyklr.classifier.estimator import KLRClassifier
from pyklr.recognition.recognizer import Recognizer
from pyklr.reproduce.beyond_label import beyond_label, mean_over_splits
from pyklr.reproduce.fitting import Fitter, fit_afresh
from pyklr.reproduce.methods import Method
from pyklr.reproduce.published import ACCURACY
from pyklr.reproduce.result import Result
from pyklr.reproduce.trial import Split, Trial
from pyklr.reproduce.tuning import choose
from pyklr.scoring.evaluation import roc

SWEPT_LAMBDAS = (0.006, 0.008, 0.01, 0.02, 0.03, 0.04, 0.06, 0.08)
KEEPS = (0.9, 0.95, 0.98, 0.99, 0.995, 0.999)
# Degenerate chips have no spread of scores to draw a curve from.
_NO_CURVE = ("simulated point", "blank")


def measure(trial: Trial, method: Method, fitter: Fitter, n_jobs: int) -> Result:
    """Tune, fit and test the method on each of the trial's splits."""
    protocol = trial.protocol
    runs: dict[str, list[Any]] = defaultdict(list)
    curves: dict[str, dict[str, tuple[np.ndarray, np.ndarray, float]]] = defaultdict(dict)
    for split in trial.splits(method.features, method.size):
        extra = method.fit_params(split.azimuth)
        settings = choose(method.estimator, method.grid, split.X, split.y, n_jobs, **extra)
        if isinstance(method.estimator, KLRClassifier) and not settings and not runs:
            # Load its code off the clock, as tuning does for the others.
            _accuracy_with(method, {}, split)
        model, seconds_to_fit = fitter.fit(protocol, method, settings, split)
        start = perf_counter()
        accuracy = _accuracy(model, split.X_test, split.y_test)
        runs["seconds"].append(seconds_to_fit + perf_counter() - start)
        runs["accuracy"].append(accuracy)
        runs["settings"].append(settings)
        runs["n_train"].append(len(split.y))
        runs["n_test"].append(len(split.y_test))
        if protocol.confusers or protocol.leave_out:
            for name, score in _reject_scores(model).items():
                curves[name] |= _curves(score, split)
        if protocol.thresholds and isinstance(model, Recognizer):
            runs["thresholds"].append(_thresholds(model, split))
        if protocol.beyond_label and isinstance(model, Recognizer):
            runs["beyond_label"].append(beyond_label(model, split))

    result = Result(
        protocol.name,
        method.name,
        method.variant,
        method.features,
        method.size,
        n_train=round(fmean(runs["n_train"])),
        n_test=round(fmean(runs["n_test"])),
        accuracy=fmean(runs["accuracy"]),
        published=ACCURACY.get((protocol.name, method.name, method.size)),
        accuracies=runs["accuracy"],
        settings=runs["settings"],
        seconds=fmean(runs["seconds"]),
        backend=getattr(getattr(model, "classifier_", model), "backend_", None),
        thresholds=[_pooled(rows) for rows in zip(*runs["thresholds"], strict=True)],
        beyond_label=mean_over_splits(runs["beyond_label"]) if runs["beyond_label"] else {},
    )
    for name, outliers in curves.items():
        result.auc[name] = {outlier: area for outlier, (_, _, area) in outliers.items()}
        if protocol.leave_out:
            result.auc[name]["mean"] = fmean(result.auc[name].values())
        else:
            result.roc[name] = {
                outlier: np.round([accepted, 1 - kept], 4).tolist()
                for outlier, (accepted, kept, _) in outliers.items()
            }
    if protocol.sweep and isinstance(model, KLRClassifier):
        result.sweep = [
            {"lam": lam, "accuracy": _accuracy_with(method, settings | {"lam": lam}, split)}
            for lam in SWEPT_LAMBDAS
        ]
    for damage in protocol.damages:
        samples = trial.damaged(damage, method.features, method.size)
        result.damaged.append(
            damage._asdict() | {"accuracy": _accuracy(model, samples, split.y_test)}
        )
    return result


def _accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    if isinstance(model, Recognizer):
        return float(np.mean(model.recognize(X).label == y))
    return float(model.score(X, y))


def _accuracy_with(method: Method, settings: dict[str, Any], split: Split) -> float:
    return _accuracy(fit_afresh(method, settings, split).model, split.X_test, split.y_test)


def _reject_scores(model: Any) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    if isinstance(model, Recognizer):
        return {model.reject: lambda crops: model.recognize(crops).reject_score}
    if isinstance(model, KLRClassifier):
        return {"nmr": model.nmr, "novelty": lambda X: model.classify(X)[1]}
    return {"nmr": model.nmr} if isinstance(model, ResidualClassifier) else {}


def _curves(
    score: Callable[[np.ndarray], np.ndarray], split: Split
) -> dict[str, tuple[np.ndarray, np.ndarray, float]]:
    targets, curves = score(split.X_test), {}
    for name, outliers in split.outliers.items():
        if name not in _NO_CURVE:
            scores = np.concatenate([targets, score(outliers)])
            curves[name] = roc(np.arange(len(scores)) < len(targets), scores)
    return curves


def _thresholds(model: Recognizer, split: Split) -> list[dict[str, Any]]:
    """For each value of `keep`, the share of each known group kept and of each outlier refused."""
    known, outliers = (
        {name: model.recognize(crops).reject_score for name, crops in groups.items()}
        for groups in (split.known, split.outliers)
    )
    rows = []
    for keep in (None, *KEEPS):
        threshold = model.threshold_ if keep is None else model.threshold_for(keep)
        kept = {name: float(np.mean(scores <= threshold)) for name, scores in known.items()}
        refused = {name: float(np.mean(scores > threshold)) for name, scores in outliers.items()}
        rows.append({"keep": keep, "default": keep is None, "kept": kept, "refused": refused})
    return rows


def _pooled(rows: tuple[dict[str, Any], ...]) -> dict[str, Any]:
    """One value of `keep` over several splits, which may each have left out a class of its own."""

    def means(side: str) -> dict[str, float]:
        return {name: fmean(row[side][name] for row in rows) for name in rows[0][side]}

    if rows[0]["refused"].keys() == rows[-1]["refused"].keys():
        return rows[0] | {"kept": means("kept"), "refused": means("refused")}
    refused = fmean(share for row in rows for share in row["refused"].values())
    return rows[0] | {"kept": means("kept"), "refused": {"class left out": refused}}
