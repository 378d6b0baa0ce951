"""What decides a job's rows, so that a resumed run cannot mix two jobs."""

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyklr.chips import ChipList, Convention
from pyklr.scoring.formats import COLUMNS

if TYPE_CHECKING:
    from pyklr.recognition.recognizer import Recognizer

_DIFFERENCES = {
    "columns": "another release of pyklr began it",
    "model": "it began with another model",
    "convention": "it began with other --pixels or --shadow",
    "chips": "it began with other chips, or in another folder",
}


@dataclass(frozen=True)
class Job:
    """A model, the chips to score and how to read them. Back end and threads do not count."""

    model: "Recognizer"
    chips: ChipList
    convention: Convention

    def identity(self) -> dict[str, Any]:
        """Plain values that differ between any two jobs with different rows."""
        names = "\0".join([*self.chips.names, *(path for path, _ in self.chips.entries())])
        return {
            "columns": list(COLUMNS),
            "model": self.model.fingerprint,
            "convention": vars(self.convention),
            "chips": hashlib.sha256(names.encode(errors="surrogatepass")).hexdigest(),
        }

    def difference(self, recorded: Any, began: float) -> str | None:
        """Why this is not the job that had the `recorded` identity at the time `began`."""
        for key, value in self.identity().items():
            if not isinstance(recorded, dict) or recorded.get(key) != value:
                return _DIFFERENCES[key]
        now = time.time()
        for file in self.chips.files():
            with suppress(OSError):
                if began < os.stat(file).st_mtime <= now:
                    return f"{file} has changed since it began"
        return None
