"""Chips to feature vectors.

A recipe is a fixed function of one chip. Batched NumPy defines it, and gives its constants to the
C++ core. `recipes` names them, `choice` picks one and its window from a `survey` of the training
chips, and `transformer` wraps them for scikit-learn.
"""
