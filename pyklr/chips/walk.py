"""The chips in a folder or an archive, told from other files by their names where possible."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from pyklr.chips.chip_list import Skipped
from pyklr.chips.discs import accompanying_pictures
from pyklr.chips.file_formats import PICTURES, is_raw
from pyklr.chips.names import ARCHIVE, STACKS, extension
from pyklr.chips.phoenix import is_phoenix
from pyklr.chips.sample import lesser_copies
from pyklr.chips.stacks import open_stack
from pyklr.chips.storage import open_archive, read_start, read_whole, split_archive
from pyklr.errors import ChipError

_HIDDEN_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found")


class Walker:
    """Lists chips. What cannot be opened is listed as one, so that reading it reports the cause."""

    def __init__(self) -> None:
        self.skipped = Skipped()
        self.previews: list[str] = []
        # What the current walk has seen, by the folder's path with its closing separator.
        self._pictures: dict[str, list[str]] = {}
        self._raw_folders: set[str] = set()
        self._page_folders: set[str] = set()

    def expand(self, path: str) -> list[str]:
        """The chips that a path stands for. A file that the user names is never a stray."""
        ending = extension(path)
        if os.path.isdir(path):
            return self._without_extras(list(self._folder(path)), path)
        if ending in STACKS:
            return _stack(path)
        archive, inner = split_archive(path)
        if archive != path or ending == ARCHIVE:
            return self._without_extras(self._archive(archive, inner.strip("/"), path), path)
        return [path]

    def _folder(self, top: str) -> Iterator[str]:
        visited = set()
        waiting = [top]
        links: list[str] = []
        # Linked folders come last, so that a folder with two names goes by its real one.
        while waiting or links:
            folder = waiting.pop() if waiting else links.pop(0)
            try:
                status = os.stat(folder)
                if (status.st_dev, status.st_ino) in visited:
                    self.skipped["repeated folders"] += 1
                    continue
                visited.add((status.st_dev, status.st_ino))
                files, folders, linked = self._scan(folder)
            except OSError:
                yield folder
                continue
            prefix = os.path.join(folder, "")
            yield from self._files(prefix, files)
            waiting += [prefix + name for name in sorted(folders, reverse=True)]
            links += [prefix + name for name in sorted(linked)]

    def _scan(self, folder: str) -> tuple[list[str], list[str], list[str]]:
        """Names of files, folders and linked folders. Only links cost a system call."""
        files, folders, linked = [], [], []
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                if _is_hidden(name):
                    self.skipped["hidden files"] += 1
                elif entry.is_dir(follow_symlinks=False):
                    folders.append(name)
                elif entry.is_symlink() and os.path.isdir(entry.path):
                    linked.append(name)
                else:
                    files.append(name)
        return files, folders, linked

    def _archive(self, archive: str, inner: str, path: str) -> list[str]:
        try:
            members = open_archive(archive).members
        except Exception:
            return [path]
        if inner in members:
            return [path]
        start = inner and inner + "/"
        folders = defaultdict(list)
        inside = [member for member in members if member.startswith(start)]
        for member in inside:
            *parts, name = member[len(start) :].split("/")
            if any(map(_is_hidden, (*parts, name))):
                self.skipped["hidden files"] += 1
            else:
                folders[tuple(parts)].append(name)
        chips = [] if inside or not inner else [path]
        for folder in sorted(folders):
            chips += self._files("/".join([path.rstrip("/"), *folder, ""]), folders[folder])
        return chips

    def _files(self, prefix: str, names: list[str]) -> list[str]:
        """The chips among the files of one folder."""
        names.sort()
        chips: list[str] = []
        raw, pictures = [], []
        for name in names:
            ending = extension(name)
            if ending in PICTURES:
                pictures.append(name)
            elif ending == ARCHIVE and _is_unpacked(prefix + name):
                self.skipped["archives already unpacked"] += 1
                self.previews.append(prefix + name)
                continue
            elif ending in STACKS or ending == ARCHIVE:
                chips += self.expand(prefix + name)
                continue
            elif is_raw(name, ending) or _may_be_chip(prefix + name):
                raw.append(name)
            else:
                self.skipped["stray files"] += 1
                if ending in ("htm", "html"):
                    self._page_folders.add(prefix)
                continue
            chips.append(prefix + name)
        if pictures:
            self._pictures[prefix] = pictures
        if raw:
            self._raw_folders.add(prefix)
        if not (raw and pictures):
            return chips
        # HB14931.000 has the preview HB14931.JPG, or HB14931.000.jpeg.
        stems = {stem.lower() for name in raw for stem in (name, name.rpartition(".")[0])}
        previews = {prefix + name for name in pictures if name.rpartition(".")[0].lower() in stems}
        return self._without(chips, previews)

    def _without_extras(self, chips: list[str], top: str) -> list[str]:
        chips = self._without(chips, lesser_copies(chips))
        extras = accompanying_pictures(top, self._pictures, self._raw_folders, self._page_folders)
        for found in (self._pictures, self._raw_folders, self._page_folders):
            found.clear()
        return self._without(chips, extras, "pictures of a disc's web pages")

    def _without(self, chips: list[str], others: set[str], reason: str = "previews") -> list[str]:
        kept = [chip for chip in chips if chip not in others] if others else chips
        if len(kept) < len(chips):
            self.skipped[reason] += len(chips) - len(kept)
            self.previews += sorted(others)
        return kept


def _is_hidden(name: str) -> bool:
    return name[0] == "." or name in _HIDDEN_FOLDERS


def _is_unpacked(archive: str) -> bool:
    """Whether all of an archive's files lie beside it too, or in a folder of its name."""
    for folder in (os.path.splitext(archive)[0], os.path.dirname(archive)):
        with suppress(Exception):
            opened = open_archive(archive)
            names = [name for name in opened.members if not any(map(_is_hidden, name.split("/")))]
            if names and all(
                read_whole(f"{folder or '.'}/{n}") == read_whole(f"{archive}/{n}") for n in names
            ):
                return True
    return False


def _stack(path: str) -> list[str]:
    with suppress(Exception):
        stack = open_stack(path)
        if not stack.single:
            return [f"{path}[{index}]" for index in range(stack.count)]
    return [path]


def _may_be_chip(path: str) -> bool:
    """A Phoenix file may have any name, and a broken link may have led to a folder of them."""
    if os.path.exists(path) and not os.path.isfile(path):
        return False
    try:
        return is_phoenix(read_start(path, 64)[0])
    except OSError:
        return not extension(os.path.basename(path))
    except ChipError:  # Encrypted, or far larger than a chip.
        return False
    except Exception:  # A damaged member of an archive, whose name may be damaged too.
        return True
