"""Chips to feature vectors.

A recipe is a fixed function of one chip: nothing in it is fitted, and it is written once, as
batched NumPy, for every back end. `recipes` names them; `transformer` wraps them for scikit-learn.
"""
