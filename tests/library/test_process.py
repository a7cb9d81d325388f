"""What a process that inspects does to its machine: its threads, and its connections."""

import os
import subprocess
import sys

from tests.support import program

START_BOTH_RUNTIMES = """
import os, sys
from coilsight import Inspector
from coilsight.cpus import usable_cpus
running = [Inspector.load(sys.argv[1], engine=name) for name in ("onnx-int8", "openvino-int8")]
print(usable_cpus(), {cpu for task in os.listdir("/proc/self/task") for cpu in os.sched_getaffinity(int(task))})
"""


def test_threads_stay_on_the_cpus_that_the_process_may_use(fit_preset):
    cpu = min(os.sched_getaffinity(0))
    command = [program("taskset"), "-c", str(cpu), sys.executable, "-c", START_BOTH_RUNTIMES, fit_preset("line").folder]
    assert subprocess.check_output(command, text=True) == f"1 {{{cpu}}}\n"


def test_no_runtime_opens_a_connection_or_leaves_an_id(fit_preset, tmp_path):
    home, trace = tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    command = [program("strace"), "-f", "-e", "trace=connect,sendto,sendmsg", "-o", trace, sys.executable, "-c"]
    # A plain environment, since the runtimes keep quiet by themselves where they see that they run in CI.
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    subprocess.run([*command, START_BOTH_RUNTIMES, fit_preset("line").folder], env=environment, check=True)
    assert "AF_INET" not in trace.read_text()
    assert list(home.rglob("*")) == []
