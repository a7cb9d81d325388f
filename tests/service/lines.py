"""A small line for the tests. A frame is 32 mm long and wide."""

from contextlib import contextmanager

from tests.support import eventually, good_frame, server_thread, with_spot

STEP_M = 0.032
NO_CAMERAS = "cameras = []"
LINE = """
centre_mm = 32
wander_mm = 4
cameras = [
  {name = "left", side = "top", offset_mm = 0},
  {name = "right", side = "top", offset_mm = 32},
  {name = "outer", side = "top", offset_mm = 80},
]
"""
GRADED = """
centre_mm = 16
wander_mm = 2
kinds = ["scale", "dross"]
cameras = [{name = "one", side = "top", offset_mm = 0}]

[[grades]]
name = "A"
limits = [{max_count = 0}]

[[grades]]
name = "B"
min_coverage = 0.8
limits = [{min_area_mm2 = 4, max_count = 1}]
"""


@contextmanager
def line_server(folder, line=LINE, **options):
    (folder / "line.toml").write_text(line)
    with server_thread(folder, line=folder / "line.toml", **options) as server:
        server.mark_the_dark()
        yield server


def send(server, number, frame=None, **query):
    frame = good_frame(number + 100 * len(query.get("camera", ""))) if frame is None else frame
    return server.post(frame, **{"position_m": number * STEP_M} | query).json()


def call(server, action, coil="C", **body):
    reply = server.http.post(f"/v1/coils/{coil}/{action}", json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def report(server, coil="C", **query):
    return server.http.get(f"/v1/coils/{coil}", params=query).json()


def pass_coil(server, coil="C", frames=10, spots=(), lost=(), **order):
    call(server, "start", coil, width_mm=32, **order)
    for number in (number for number in range(frames) if number not in lost):
        frame = good_frame(number + sum(map(ord, coil)))
        send(server, number, with_spot(frame) if number in spots else frame, camera="one")
    call(server, "end", coil, length_m=frames * STEP_M)


def graded(server, coil="C"):
    return eventually(lambda: report(server, coil)["disposition"])
