"""Chips to decisions: features, a classifier and a reject threshold, and their files."""
