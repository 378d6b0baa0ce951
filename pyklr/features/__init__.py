"""Chips to feature vectors.

A recipe is a fixed function of one chip: nothing in it is fitted. Batched NumPy defines it, and
gives its constants to the C++ core. `recipes` names them, and `transformer` wraps them for
scikit-learn.
"""
