"""The published experiments on MSTAR, rerun.

`protocols` says which chips an experiment uses, `trial` turns them into splits, `methods` and
`measure` score a method on those, `run` does so for all, and `sections` and `report` show the results.
"""
