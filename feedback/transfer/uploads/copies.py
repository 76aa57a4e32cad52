"""An upload's file, kept in the database because a worker may share no disk with the console."""

import base64
import io
import zlib
from itertools import count
from typing import IO, BinaryIO

from feedback.outbound.sealing import seal, unseal
from feedback.transfer.models import Piece, Upload

_PIECE_BYTES = 1 << 20


def pieces_of(file: IO[bytes], upload: Upload) -> list[Piece]:
    blocks = iter(lambda: file.read(_PIECE_BYTES), b"")
    packed = (base64.b64encode(zlib.compress(block, 1)).decode() for block in blocks)
    return [
        Piece(upload=upload, number=number, sealed=seal(text, meant_for=f"{upload.id}/{number}"))
        for number, text in zip(count(), packed)
    ]


def file_of(upload: Upload) -> BinaryIO:
    file = io.BytesIO()
    for number, sealed in upload.pieces.order_by("number").values_list("number", "sealed"):
        packed = unseal(sealed, meant_for=f"{upload.id}/{number}")
        file.write(zlib.decompress(base64.b64decode(packed)))
    return file
