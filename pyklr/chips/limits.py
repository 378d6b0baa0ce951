"""How large input may be. Each limit is checked before anything is allocated for it."""

from pyklr.errors import ChipError

SMALLEST_SIDE, CHIP_SIDE = 16, 1024
MOST_BANDS = 4
SCENE_SIDE = 4096
HEADER_BYTES = 16 << 10
FILE_BYTES = 256 << 20
UNPACKED_STACK_BYTES = 2 << 30


def check_shape(rows: int, columns: int, side: int = CHIP_SIDE) -> None:
    """Refuse an image with no pixels, or with too many."""
    if rows > side or columns > side:
        raise ChipError(
            f"the image is {rows}×{columns} pixels, too large to be a chip "
            f"(the limit is {side}×{side})"
        )
    if rows < 1 or columns < 1:
        raise ChipError(f"the image is {rows}×{columns} pixels, so it is empty")


def check_bytes(size: int, limit: int, what: str = "the file") -> None:
    """Refuse to hold more than `limit` bytes in memory."""
    if size > limit:
        raise ChipError(
            f"{what} takes {-(-size >> 20):,} MiB, too large to read "
            f"(the limit is {limit >> 20:,} MiB)"
        )
