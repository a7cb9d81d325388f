"""A server process under more than it can take: its memory, and what becomes of a well-behaved client beside that."""

import itertools
import signal
import socket
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from benchmarks.common import SIMULATED, fitted, table
from coilsight import Client
from coilsight.errors import ServerError
from coilsight.recipes.recipe import REFERENCE
from coilsight.v1 import inspection_pb2 as pb
from coilsight_service.bench.load import Load, run_load
from tests.support import memory_mb, raw_request, server_process

METHOD = "/coilsight.v1.Inspection/Inspect"


@contextmanager
def served(recipe, *options):
    with (
        tempfile.TemporaryDirectory() as folder,
        server_process(Path(folder), *options, recipes=recipe.folder.absolute()) as server,
    ):
        # Starting an engine takes more than serving does, so the peak is counted from here.
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
        yield server


def burst(recipe, frame, calls, *, streams=False, keyed=False):
    message = raw_request(frame, deadline_ms=5000).SerializeToString()
    with tempfile.NamedTemporaryFile("w") as key:
        key.write("key"), key.flush()
        with served(recipe, *(("--api-key-file", key.name) if keyed else ())) as server:
            before = memory_mb(server.process, "VmRSS")
            if streams:
                running = [server.channel.stream_unary(f"{METHOD}Stream").future(iter([message])) for _ in range(calls)]
            else:
                running = [server.channel.unary_unary(METHOD).future(message) for _ in range(calls)]
            ends = Counter(call.code().name for call in running)
            return f"{memory_mb(server.process, 'VmHWM') - before:.0f}", dict(ends)


def bursts(recipe, frame):
    huge = np.tile(frame, (8, 8))[:8000, :8000]
    for calls in (200, 800, 3200):
        yield [f"{calls} calls of 1 MP", *burst(recipe, frame, calls)]
    yield ["800 streams of 1 MP", *burst(recipe, frame, 800, streams=True)]
    for calls in (16, 32):
        yield [f"{calls} calls of 64 MP", *burst(recipe, huge, calls)]
    yield ["16 calls of 64 MP, without the key", *burst(recipe, huge, 16, keyed=True)]


def timed(work):
    started = time.monotonic()
    return f"{work()} in {time.monotonic() - started:.2f} s"


def beside_others(recipe, frame):
    large, stop = np.tile(frame, (4, 4)), threading.Event()
    with served(recipe) as server, ExitStack() as stack:

        def over_rest(pixels):
            return server.post(pixels.tobytes(), width=pixels.shape[1], height=len(pixels)).status_code

        def over_grpc(pixels, **fields):
            return pb.Verdict.Name(next(server.stub.InspectStream(iter([raw_request(pixels, **fields)]))).verdict)

        for _ in range(16):
            stalled = stack.enter_context(socket.create_connection(("127.0.0.1", server.http_port)))
            stalled.sendall(
                b"POST /v1/inspect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16777216\r\n\r\n" + bytes(1000)
            )
        idle = [server.stub.InspectStream(iter(stop.wait, True)) for _ in range(200)]
        yield ["a frame beside 16 stalled uploads and 200 idle streams, REST", timed(lambda: over_rest(frame))]
        yield ["the same, gRPC", timed(lambda: over_grpc(frame))]
        for call in idle:
            call.cancel()

        def flood():
            with Client(server.address) as client:
                for _ in client.stream(
                    itertools.takewhile(lambda _: not stop.is_set(), itertools.repeat(frame)), in_flight=32
                ):
                    pass

        floods = [threading.Thread(target=flood) for _ in range(4)]
        for thread in floods:
            thread.start()
        time.sleep(3)
        yield ["16 MP beside four busy clients, REST", timed(lambda: over_rest(large))]
        yield ["the same on a stream, with a deadline of 1 s", timed(lambda: over_grpc(large, deadline_ms=1000))]
        stop.set()
        for thread in floods:
            thread.join()


def at_three_times_capacity(recipe, frame, seconds=20):
    """Calls go out on a clock, whatever has been answered."""
    with served(recipe) as server:
        port = int(server.address.split(":")[1])
        capacity = run_load(Load("grpc", port, [frame], 5, clients=4))["frames_per_s"]
        message, calls = raw_request(frame, deadline_ms=3000).SerializeToString(), []
        before, started = memory_mb(server.process, "VmRSS"), time.monotonic()
        for number in range(round(3 * capacity * seconds)):
            time.sleep(max(0, started + number / (3 * capacity) - time.monotonic()))
            times = [time.monotonic()]
            calls.append((server.channel.unary_unary(METHOD).future(message), times))
            calls[-1][0].add_done_callback(lambda _, times=times: times.append(time.monotonic()))
        codes = [call.code() for call, _ in calls]
        spent = max(times[-1] for _, times in calls) - started
        yield ["capacity", f"{capacity:.1f} frames/s", ""]
        for code in dict.fromkeys(codes):
            waits = [1000 * (times[-1] - times[0]) for (_, times), own in zip(calls, codes, strict=True) if own is code]
            yield [code.name, f"{len(waits) / spent:.1f} frames/s", f"{np.quantile(waits, 0.99):.0f}"]
        yield ["memory gained", f"{memory_mb(server.process, 'VmHWM') - before:.0f} MB", ""]


def frozen_server(recipe, frame):
    with served(recipe) as server, Client(server.address, reconnect_s=0) as client:
        client.inspect(frame)
        server.process.send_signal(signal.SIGSTOP)

        def fail():
            with suppress(ServerError):
                return client.inspect(frame).verdict
            return "an error"

        yield ["`Client`, its server frozen", timed(fail)]


def run():
    recipe = fitted(SIMULATED)
    frame = recipe.arrays(REFERENCE)["good"]
    table("Bursts over gRPC", ["at once", "peak MB gained", "statuses"], bursts(recipe, frame))
    table("Beside others", ["", "outcome"], itertools.chain(beside_others(recipe, frame), frozen_server(recipe, frame)))
    table("At three times capacity", ["", "", "p99 ms"], at_three_times_capacity(recipe, frame))
