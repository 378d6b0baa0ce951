"""pyklr in a scikit-learn pipeline, on simulated chips."""

import numpy as np
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from pyklr import ChipFeatures, KLRClassifier
from pyklr.chips.simulate import simulate_chips

simulated = simulate_chips(n_per_class=80, n_classes=3)
chips = np.array([chip.image for chip in simulated])
labels = np.array([chip.label for chip in simulated])
train, test, train_labels, test_labels = train_test_split(chips, labels, random_state=0)

pipeline = Pipeline([("features", ChipFeatures("robust")), ("klr", KLRClassifier())])
search = GridSearchCV(pipeline, {"klr__gamma": [1, 4, 16]}, cv=3).fit(train, train_labels)
print(f"γ = {search.best_params_['klr__gamma']}")
print(f"Right on simulated chips: {search.score(test, test_labels):.0%}")
