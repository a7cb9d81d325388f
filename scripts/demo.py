"""`make demo`: from simulated strip to verdicts over both protocols, with the commands that a user would type."""

import json
import shlex
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

SHORT_SCHEDULE = """\
[bank]
views = 40
candidates = 30000
[anomalies]
pool = 50
[training]
steps = 500
head_steps = 200
speck_steps = 1200
"""


def coilsight(*arguments: object) -> list[str]:
    print(f"\n$ coilsight {shlex.join(map(str, arguments))}", flush=True)
    return [sys.executable, "-m", "coilsight_cli", *map(str, arguments)]


def ports_when_ready(server: subprocess.Popen[str]) -> tuple[int, int]:
    for line in server.stderr or ():
        print(line, end="")
        if '"grpc_port"' in line:
            entry = json.loads(line)
            return entry["http_port"], entry["grpc_port"]
    raise SystemExit("the server did not start")


def main(folder: Path) -> None:
    data, recipe, overlays, config = (folder / name for name in ("simulated", "galv", "overlays", "short.toml"))
    for earlier in (data, overlays):
        shutil.rmtree(earlier, ignore_errors=True)
    subprocess.run(coilsight("simulate", data, "--train", 32, "--good", 8, "--defective", 15), check=True)
    config.write_text(SHORT_SCHEDULE)
    subprocess.run(coilsight("fit", data / "train/good", "--out", recipe, "--config", config), check=True)

    command = coilsight(
        "serve", recipe, "--http-port", 0, "--grpc-port", 0, "--database", f"sqlite:///{folder}/coils.db"
    )
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            http_port, grpc_port = ports_when_ready(server)
            url, frame = f"http://127.0.0.1:{http_port}/v1/inspect?mask=none", min((data / "test/oil_spot").iterdir())
            print(f"\n$ curl --data-binary @{frame} '{url}'")
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, frame.read_bytes()) as reply:
                print(reply.read().decode())
            subprocess.run(
                coilsight("send", data / "test", "--server", f"127.0.0.1:{grpc_port}", "--overlays", overlays),
                check=True,
            )
        finally:
            server.terminate()
    print(f"\nThese frames are simulated. Their pictures are in {overlays}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
