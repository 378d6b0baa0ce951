"""The published experiments on MSTAR, rerun.

`protocols` says which chips an experiment uses, and `trial` turns them into splits, with simulated
`damage` if it calls for that. `measure` scores one of the `methods` on those, and `study` does so
for all. `sections` and `report` show the results.
"""
