"""From the files that users have to centre crops in one convention.

`find_chips` turns files, folders, archives, manifests and stacks into a list of names, and
`read_batch` turns a slice of that list into crops. A name is all that a reader needs, so slices
can go to other threads, processes and machines.
"""

from pyklr.chips.batch import Batch, describe_chips, read_batch, read_chip
from pyklr.chips.chip import Chip
from pyklr.chips.chip_list import ChipList
from pyklr.chips.convention import Convention
from pyklr.chips.crop import crop_chips
from pyklr.chips.find import find_chips
from pyklr.chips.selection import Selection

__all__ = [
    "Batch",
    "Chip",
    "ChipList",
    "Convention",
    "Selection",
    "crop_chips",
    "describe_chips",
    "find_chips",
    "read_batch",
    "read_chip",
]
