"""Scratch PostgreSQL servers."""

import contextlib
import os
import pathlib
import shutil
import signal
import subprocess
import tempfile
import time

from programs import Failure, free_port, output


class Postgres:
    def __init__(self, folder):
        self.programs = max(pathlib.Path("/usr/lib/postgresql").glob("*/bin"))
        self.folder, self.port = folder, free_port()

    def url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def run(self, database, script):
        (self.folder / "script.sql").write_text(script)
        return output(self.programs / "psql", "-XqAt", "-vON_ERROR_STOP=1",
                      "-f", self.folder / "script.sql", self.url(database))


@contextlib.contextmanager
def postgres(standby_of=None, **settings):
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses root.
    with tempfile.TemporaryDirectory(prefix="keyshred-bench-") as folder:
        if user:
            shutil.chown(folder, user)
        database = Postgres(pathlib.Path(folder))
        programs, quietly = database.programs, {"cwd": folder, "user": user, "stdout": subprocess.DEVNULL}
        make = ([programs / "pg_basebackup", "-R", "--checkpoint=fast", "-d", standby_of.url("postgres")]
                if standby_of else
                [programs / "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C"])
        subprocess.run([*make, "-D", "data", "--no-sync"], check=True, **quietly)
        server = subprocess.Popen([
            programs / "postgres", "-D", "data", "-p", str(database.port), "--listen_addresses=127.0.0.1",
            "--unix_socket_directories=", "--log_min_messages=panic",
            *(f"--{name}={value}" for name, value in settings.items())], **quietly)
        try:
            while subprocess.run([programs / "pg_isready", "-qd", database.url("postgres")]).returncode:
                if server.poll() is not None:
                    raise Failure("PostgreSQL did not start")
                time.sleep(0.1)
            yield database
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait()
