import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support import free_port, program


class Postgres:
    def __init__(self, folder):
        self.folder, port = folder, free_port()
        self.options, self.url = f"-p {port} -h 127.0.0.1 -k {folder}", f"postgresql://mill@127.0.0.1:{port}/postgres"
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        self.run("initdb", "-U", "mill", "-A", "trust", "-E", "UTF8", "--no-sync")

    def run(self, name, *arguments):
        command = [program(name, *Path("/usr/lib/postgresql").glob("*/bin")), "-D", self.folder, *arguments]
        subprocess.run(command, check=True, user=self.user, cwd=self.folder, stdout=subprocess.DEVNULL)

    def start(self):
        self.run("pg_ctl", "start", "-o", self.options, "-l", f"{self.folder}/log")

    def stop(self):
        self.run("pg_ctl", "stop", "-m", "fast")


@pytest.fixture
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        database = Postgres(folder)
        database.start()
        yield database
        database.stop()


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    return f"sqlite:///{tmp_path}/coils.db" if request.param == "sqlite" else request.getfixturevalue("postgres").url
