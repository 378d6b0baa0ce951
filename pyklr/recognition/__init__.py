"""Chips to decisions: features, a classifier and a reject threshold, and the files that hold them."""
