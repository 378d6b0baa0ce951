"""From the files that users have to centre crops in one convention."""

from pyklr.chips.convention import Convention
from pyklr.chips.crop import crop_chips

__all__ = ["Convention", "crop_chips"]
