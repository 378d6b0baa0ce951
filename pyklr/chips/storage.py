"""Bytes from a path, which may lead into a zip archive: `discs.zip/TRAIN/HB03787.000`."""

import errno
import os
import re
import struct
import threading
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Generic, TypeVar

from pyklr.chips.limits import FILE_BYTES, check_bytes
from pyklr.errors import ChipError, PyklrError

Opened = TypeVar("Opened")

# Without O_NONBLOCK, opening a pipe would wait for a writer for ever.
_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends in the lengths of a name and an extra field.
_UTF8_FLAG = 0x800
_ARCHIVE_END = re.compile(r"\.zip(?=[/\\])", re.IGNORECASE)


def absolute(path: str) -> str:
    """Unlike `abspath`, this keeps `..`, which after a link does not undo the step before it."""
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def read_start(path: str, count: int, limit: int = FILE_BYTES) -> tuple[bytes, int]:
    """At least the first `count` bytes of a file, if it has that many, and its size."""
    try:
        descriptor = os.open(path, _READ)
    except (NotADirectoryError, FileNotFoundError):
        archive, member = split_archive(path)
        if not member:
            raise
        data = open_archive(archive).read(member, limit)
        return data, len(data)
    try:
        data = os.read(descriptor, count)
        return data, os.lseek(descriptor, 0, os.SEEK_END)
    finally:
        os.close(descriptor)


def read_whole(path: str, limit: int = FILE_BYTES) -> bytes:
    """Every byte of a file that is within the limit."""
    data, size = read_start(path, 1, limit)
    check_bytes(size, limit)
    return data if len(data) == size else read_start(path, size)[0]


def split_archive(path: str) -> tuple[str, str]:
    """The file on disk that holds `path`, and the rest of the path, which is empty if it is one."""
    for match in _ARCHIVE_END.finditer(path):
        if os.path.isfile(archive := path[: match.end()]):
            return archive, path[match.end() + 1 :].replace(os.sep, "/")
    return path, ""


def archive_around(folder: str) -> str | None:
    """The archive that a folder lies in, or that it is."""
    archive = split_archive(folder + "/")[0]
    return None if archive == folder + "/" else archive


def stamp_of(status: os.stat_result) -> tuple[int, ...]:
    """Numbers that change when a file is written or replaced, even by one of the same date."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cause_of(error: Exception) -> str:
    """Why a file could not be read. Decoders raise every kind of error for damaged input."""
    if isinstance(error, PyklrError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ESPIPE, errno.EAGAIN, errno.ENXIO):
        return "this is a pipe or a device, not a file"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:]
    detail = " ".join(str(error).split()).rstrip(".")[:120] or type(error).__name__
    return f"the file is truncated or damaged ({detail})"


class KeptOpen(Generic[Opened]):
    """The last few results of a costly `opener`, shared by threads until their file changes."""

    def __init__(self, opener: Callable[[str], Opened], count: int) -> None:
        self._open = lru_cache(count)(lambda path, stamp: opener(path))
        self._forget()
        if hasattr(os, "register_at_fork"):
            # A child would share its parent's file positions, and locks that nobody will release.
            os.register_at_fork(after_in_child=self._forget)

    def __call__(self, path: str) -> Opened:
        path = absolute(path)
        stamp = stamp_of(os.stat(split_archive(path)[0]))
        with self._lock:
            return self._open(path, stamp)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._open.cache_clear()


class Archive:
    """A zip file's members, by their paths with forward slashes."""

    def __init__(self, path: str) -> None:
        if split_archive(path)[1]:
            raise ChipError("an archive inside another cannot be read: unpack the outer one")
        if read_start(path, 1)[1] == 0:
            raise ChipError("the file is empty")
        self._zip = zipfile.ZipFile(path)
        assert self._zip.fp
        self._descriptor, self._lock = self._zip.fp.fileno(), threading.Lock()
        self.members: dict[str, zipfile.ZipInfo] = {}
        for info in self._zip.infolist():
            parts = _member_name(info).replace("\\", "/").split("/")
            if parts[-1]:
                name = "/".join(part for part in parts if part not in ("", "."))
                if self.members.setdefault(name, info).CRC != info.CRC:
                    raise ChipError(f"the archive holds two different files named {name}")

    def read(self, member: str, limit: int) -> bytes:
        """A whole member, so that its CRC is checked."""
        info = self.members.get(member)
        if info is None:
            raise ChipError("the archive holds no such file")
        if info.flag_bits & 1:
            raise ChipError("the archive is encrypted: unpack it first")
        check_bytes(max(info.file_size, info.compress_size), limit)
        if (
            info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            and info.file_size
            and hasattr(os, "pread")
        ):
            return self._read_directly(info)
        try:
            with self._lock, self._zip.open(info) as stream:
                return stream.read(info.file_size + 1)
        except NotImplementedError as error:
            raise ChipError("the archive's compression is unsupported: unpack it first") from error

    def _read_directly(self, info: zipfile.ZipInfo) -> bytes:
        """zipfile takes as long over a member as the core does over a chip, and holds a lock."""
        from imagecodecs import deflate_crc32, deflate_decode  # Over twice as fast as zlib.

        header = os.pread(self._descriptor, _LOCAL_HEADER.size, info.header_offset)
        try:
            start = info.header_offset + len(header) + sum(_LOCAL_HEADER.unpack(header))
            data = os.pread(self._descriptor, info.compress_size, start)
            if info.compress_type == zipfile.ZIP_DEFLATED:
                data = bytes(deflate_decode(data, raw=True, out=info.file_size))
        except (struct.error, RuntimeError) as error:
            raise ChipError("the file cannot be unpacked, so the archive is damaged") from error
        if (len(data), deflate_crc32(data)) != (info.file_size, info.CRC):
            raise ChipError("the file does not match its CRC checksum, so the archive is damaged")
        return data


def _member_name(info: zipfile.ZipInfo) -> str:
    """Many programs write UTF-8 without its flag, and zipfile then takes it for code page 437."""
    if not info.filename.isascii() and not info.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename


open_archive = KeptOpen(Archive, 32)
