"""The accuracies in Tables 3, 4 and 7 of Dong, Wang, Kuang and Zhang (2014)."""

SIZES = (4, 5, 8, 10)

_BY_SIZE = {
    "three-class": {
        "sr": (0.5692, 0.6373, 0.7399, 0.7978),
        "svm": (0.7018, 0.8095, 0.8241, 0.8732),
        "ksvm": (0.6901, 0.7926, 0.9164, 0.9428),
        "ksr": (0.7413, 0.8131, 0.8219, 0.8549),
        "ksrp": (0.7582, 0.8087, 0.8717, 0.8915),
        "ksrdr": (0.7626, 0.8007, 0.8659, 0.8695),
        "klr": (0.7728, 0.8593, 0.9406, 0.9575),
    },
    "ten-class": {
        "sr": (0.4889, 0.5332, 0.5816, 0.6453),
        "svm": (0.5176, 0.6665, 0.7258, 0.7986),
        "ksvm": (0.6646, 0.8005, 0.8979, 0.9244),
        "ksr": (0.6781, 0.7399, 0.7764, 0.8204),
        "ksrp": (0.6584, 0.7519, 0.8239, 0.8534),
        "ksrdr": (0.6219, 0.7322, 0.7848, 0.8261),
        "klr": (0.7499, 0.8476, 0.9191, 0.9428),
    },
}
_CONVENTIONAL = {"tm": 0.9040, "pca": 0.9076, "lda": 0.8825, "dct": 0.9055, "ft": 0.9172}

# By protocol, method and the size of the paper's features (None for other features).
ACCURACY: dict[tuple[str, str, int | None], float] = {
    **{
        (protocol, method, size): accuracy
        for protocol, methods in _BY_SIZE.items()
        for method, accuracies in methods.items()
        for size, accuracy in zip(SIZES, accuracies, strict=True)
    },
    **{("three-class", method, None): accuracy for method, accuracy in _CONVENTIONAL.items()},
}
