"""The bank of good patches as a FAISS index."""

from functools import cache
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]


@cache
def _gpu_resources() -> Any:
    return faiss.StandardGpuResources()


def flat_index(rows: Rows, *, gpu: bool = False) -> Any:
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    return faiss.index_cpu_to_gpu(_gpu_resources(), 0, index) if gpu else index


def has_gpu() -> bool:
    return bool(faiss.get_num_gpus())


def to_bytes(rows: Rows) -> bytes:
    return bytes(faiss.serialize_index(flat_index(rows)))


def from_bytes(data: bytes) -> Rows:
    index = faiss.deserialize_index(np.frombuffer(data, np.uint8))
    return np.asarray(index.reconstruct_n(0, index.ntotal), np.float32)
