"""Compressed files that the standard library both reads and writes."""

import importlib
import io
import os
from collections.abc import Callable
from typing import Any

CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_DECOMPRESSORS = {"bz2": "BZ2Decompressor", "lzma": "LZMADecompressor"}
_PACKED_BYTES = 1 << 16


def opener(path: str) -> Callable[[Any, str], Any]:
    """The `open` that suits this name's extension."""
    codec = CODECS.get(os.path.splitext(path)[1].lower())
    return importlib.import_module(codec).open if codec else open


def open_to_read(path: str) -> Any:
    """A binary file of the unpacked bytes. Any damage raises an error when it is reached."""
    codec = CODECS.get(os.path.splitext(path)[1].lower())
    if codec is None or codec not in _DECOMPRESSORS:
        return opener(path)(path, "rb")
    decompressor = getattr(importlib.import_module(codec), _DECOMPRESSORS[codec])
    return io.BufferedReader(_EveryStream(io.FileIO(path), decompressor))


class _EveryStream(io.RawIOBase):
    """Joined streams. `bz2.open` and `lzma.open` stop silently at a padded or damaged one."""

    def __init__(self, file: io.FileIO, new_decompressor: Callable[[], Any]) -> None:
        self._file = file
        self._new_decompressor = new_decompressor
        self._decompressor = new_decompressor()

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        unpacked = b""
        while not unpacked:
            packed = b""
            if self._decompressor.eof:
                packed = self._after_padding(self._decompressor.unused_data)
                if not packed:
                    return 0
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input:
                packed = self._file.read(_PACKED_BYTES)
                if not packed:
                    raise EOFError("it ends in the middle of a compressed stream")
            unpacked = self._decompressor.decompress(packed, len(buffer))
        buffer[: len(unpacked)] = unpacked
        return len(unpacked)

    def _after_padding(self, packed: bytes) -> bytes:
        while not packed.lstrip(b"\0"):
            packed = self._file.read(_PACKED_BYTES)
            if not packed:
                break
        return packed.lstrip(b"\0")
