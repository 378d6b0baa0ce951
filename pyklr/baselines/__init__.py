"""The methods that KLR is compared with, as scikit-learn estimators.

Support vector machines, nearest neighbours, naive Bayes and AdaBoost come straight from
scikit-learn. Only `pyklr.reproduce` imports this package.
"""

from pyklr.baselines.c45 import C45Classifier
from pyklr.baselines.cart import CARTClassifier
from pyklr.baselines.sparse import KSRClassifier, KSRDRClassifier, KSRPClassifier, SRClassifier
from pyklr.baselines.spectra import DCTFeatures, FourierFeatures
from pyklr.baselines.templates import TemplateClassifier

__all__ = [
    "C45Classifier",
    "CARTClassifier",
    "DCTFeatures",
    "FourierFeatures",
    "KSRClassifier",
    "KSRDRClassifier",
    "KSRPClassifier",
    "SRClassifier",
    "TemplateClassifier",
]
