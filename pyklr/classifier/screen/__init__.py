"""Bounds on the residuals that prove most labels without the solve, and their planning."""
