"""Pickles of release 0.1 look for `restore` under this module's name."""

from pyklr.classifier.model import restore

__all__ = ["restore"]
