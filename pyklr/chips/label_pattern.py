"""Labels in file names, such as `T72_001.png`, found with a user's regular expression."""

import os
import re
import unicodedata

from pyklr.chips.names import printable
from pyklr.chips.stacks import split_stack
from pyklr.errors import PyklrError


def as_label_pattern(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    """The compiled pattern, or a PyklrError that says what is wrong with it."""
    if not pattern:
        raise PyklrError("the label pattern is empty")
    try:
        return re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise PyklrError(f"the label pattern is not a regular expression: {error}") from error


def label_in_name(path: str, pattern: re.Pattern[str]) -> str | None:
    """The group named `label`, else the first group, else the whole match, in the file's name."""
    stack = split_stack(path)
    name = printable(os.path.basename(stack[0] if stack else path))
    # macOS stores an accent apart from its letter, where \w would stop at it.
    match = pattern.search(unicodedata.normalize("NFC", name))
    label = match and match[pattern.groupindex.get("label", min(pattern.groups, 1))]
    return (label or "").strip() or None
