"""The bank of good patches as a FAISS index, which is also how it is stored."""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]


def flat_index(rows: Rows) -> Any:
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    return index


def to_bytes(rows: Rows) -> bytes:
    return bytes(faiss.serialize_index(flat_index(rows)))


def from_bytes(data: bytes) -> Rows:
    index = faiss.deserialize_index(np.frombuffer(data, np.uint8))
    return np.asarray(index.reconstruct_n(0, index.ntotal), np.float32)
