"""From many chips to rows of results, in order and in bounded memory.

The list of chips is cut into blocks. `stream` hands each block to a thread, or `cluster` to a
Dask worker, which reads it, extracts its features and classifies it. The caller meanwhile takes
finished blocks in order, and `formats` and `results_file` write them. Only where a block runs
differs between a local job and a distributed one.
"""

from pyklr.scoring.pipeline import score_array, score_paths
from pyklr.scoring.scores import Scores

__all__ = ["Scores", "score_array", "score_paths"]
