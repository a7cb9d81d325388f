"""CUDA streams and graphs that are safe to make while other engines serve from the same GPU."""

import ctypes
import threading
from collections.abc import Callable

import torch

from coilsight.errors import EngineError

Launch = Callable[[], object]  # queues work on torch's current stream
WARM_UP_RUNS = 3  # a runtime compiles, tunes and allocates in its first runs, none of which a capture allows
NON_BLOCKING = 1  # cudaStreamNonBlocking

_capturing = threading.Lock()  # torch allows a process one capture at a time


def require_cuda() -> None:
    if not torch.cuda.is_available():
        raise EngineError("torch finds no CUDA device")


def private_stream() -> torch.cuda.Stream:
    """A stream that nothing else is ever given, which starts after the current stream's work.

    `torch.cuda.Stream()` hands out the same 32 in turn, so a new engine would come to capture on a stream that an old
    one serves on. These are never destroyed, since torch's allocators go on naming them, and one costs next to nothing.
    """
    torch.cuda.init()
    runtime, handle = ctypes.CDLL(f"libcudart.so.{str(torch.version.cuda).partition('.')[0]}"), ctypes.c_void_p()
    if error := runtime.cudaStreamCreateWithFlags(ctypes.byref(handle), NON_BLOCKING):
        raise EngineError(f"CUDA could not make a stream: error {error}")
    stream = torch.cuda.ExternalStream(handle.value)
    stream.wait_stream(torch.cuda.current_stream())
    return stream


class CudaGraph:
    """Replays a runtime's work on the current stream, at the cost of one launch."""

    def __init__(self, prepare: Callable[[], Launch]) -> None:
        """`prepare` is called with the stream of the capture as the current one."""
        # A stream for each graph, because destroying a graph frees the cuBLAS workspace of its stream.
        stream = private_stream()
        with _capturing, torch.cuda.stream(stream):
            self._launch = prepare()  # the graph points at its weights and buffers without keeping them alive
            for _ in range(WARM_UP_RUNS):
                self._launch()
            stream.synchronize()
            self._graph = torch.cuda.CUDAGraph()
            # In the default mode, a capture would forbid the allocations of the threads that go on serving.
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._launch()

    def __call__(self) -> None:
        self._graph.replay()
