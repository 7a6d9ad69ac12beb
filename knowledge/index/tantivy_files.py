"""The files of a Tantivy index, and whether they are as it wrote them. Tantivy itself reads them on trust."""

import json
import struct
import zlib
from pathlib import Path
from typing import Any, NamedTuple

_PARTS = ("term", "idx", "pos", "fast", "fieldnorm", "store")
# Each file ends with JSON that holds its checksum, the length of that JSON, and a fixed number.
_FOOTER = struct.Struct("<II")
_PIECE_BYTES = 1 << 20


class FileState(NamedTuple):
    path: str
    size: int
    changed: int


def segments_in(folder: Path) -> list[dict[str, Any]]:
    return list(json.loads((folder / "meta.json").read_bytes())["segments"])


def files_of(folder: Path, segments: list[dict[str, Any]]) -> list[Path]:
    return [
        folder / f"{segment['segment_id'].replace('-', '')}.{part}"
        for segment in segments
        for part in (*_PARTS, *([f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else ()))
    ]


def states_of(files: list[Path]) -> list[FileState]:
    return [FileState(str(path), (status := path.stat()).st_size, status.st_mtime_ns) for path in files]


def require_checksum(file: FileState) -> None:
    """Raises `ValueError`."""
    with Path(file.path).open("rb") as stream:
        stream.seek(max(file.size - _FOOTER.size, 0))
        length, _ = _FOOTER.unpack(stream.read().rjust(_FOOTER.size, b"\xff"))
        if (left := file.size - _FOOTER.size - length) < 0:
            raise ValueError("A file is cut short.")
        stream.seek(0)
        checksum = 0
        while piece := stream.read(min(left, _PIECE_BYTES)):
            checksum, left = zlib.crc32(piece, checksum), left - len(piece)
        if json.loads(stream.read(length))["crc"] != checksum:
            raise ValueError("A file has the wrong checksum.")
