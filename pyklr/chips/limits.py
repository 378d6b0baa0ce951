"""How large input may be. Each limit is checked before anything is allocated for it."""

from pyklr.errors import ChipError

SMALLEST_SIDE, CHIP_SIDE = 16, 1024
MOST_BANDS = 4
SCENE_SIDE = 4096  # of a Phoenix file
WHOLE_SCENE_SIDE = 20_000  # of a picture, which is decoded at once
HEADER_BYTES = 16 << 10
FILE_BYTES = 256 << 20
UNPACKED_STACK_BYTES = 2 << 30


def check_shape(rows: int, columns: int, side: int = CHIP_SIDE) -> None:
    """Refuse an image with no pixels, or with too many."""
    if rows > side or columns > side:
        size, limit = f"the image is {rows}×{columns} pixels", f"(the limit is {side}×{side})"
        if side == WHOLE_SCENE_SIDE:
            raise ChipError(f"{size}, too large to decode at once {limit}: save it as a tiled TIFF")
        advice = ": pyklr detect searches a scene" * (side == CHIP_SIDE)
        raise ChipError(f"{size}, too large to be a chip {limit}{advice}")
    if rows < 1 or columns < 1:
        raise ChipError(f"the image is {rows}×{columns} pixels, so it is empty")


def check_bytes(size: int, limit: int, what: str = "the file") -> None:
    """Refuse to hold more than `limit` bytes in memory."""
    if size > limit:
        raise ChipError(
            f"{what} takes {-(-size >> 20):,} MiB, too large to read "
            f"(the limit is {limit >> 20:,} MiB)"
        )
