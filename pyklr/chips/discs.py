"""The photographs and mosaics that come with the MSTAR discs, for their web pages."""

from pathlib import PurePath

from pyklr.chips.layout import place_of
from pyklr.chips.names import is_named_as_chip

_WEB_PICTURES = "HTMPICS"


def accompanying_pictures(
    top: str, pictures: dict[str, list[str]], raw_folders: set[str], page_folders: set[str]
) -> set[str]:
    """The pictures below `top` that are no chips. A folder of the user's own beside a disc stays.

    `pictures` holds their names by folder. The sets are the folders with raw chips, and with web
    pages.
    """
    for_pages = {f for f in pictures if _WEB_PICTURES in PurePath(f[len(top) :].upper()).parts}
    found = {folder + name for folder in for_pages for name in pictures[folder]}
    if not pictures or not (for_pages or page_folders):
        return found
    in_layout = {folder for folder in {*pictures, *raw_folders} if place_of(folder).on_disc}
    above_layout = {above for folder in in_layout for above in PurePath(folder).parents}
    for folder, names in pictures.items():
        if folder in in_layout:
            accompany = folder in raw_folders
        else:
            beside_pages = folder in page_folders and PurePath(folder).parent in above_layout
            accompany = beside_pages or PurePath(folder) in above_layout
        if accompany:
            found.update(folder + name for name in names if not is_named_as_chip(name))
    return found
