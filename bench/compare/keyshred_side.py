"""A scratch keyshred with its default settings, and load on it."""

import contextlib
import json
import os
import pathlib
import secrets
import shutil
import subprocess
import tempfile

from programs import Failure, cpu_seconds, make_certificate, output, progress

BATCH = {"batch": 1000, "in_flight": 4}
ENDLESS = {"subjects": 2**40}
MEMORY = pathlib.Path("/dev/shm")


def copy_by_pages(source, target):
    """As LMDB writes. After larger writes, the kernel would dirty its cache in larger units too."""
    with open(source, "rb") as original, open(target, "wb", buffering=0) as copy:
        while page := original.read(4096):
            copy.write(page)
        os.fsync(copy.fileno())


class Keyshred:
    def __init__(self, build, folder, settings, joins=None):
        self.build, self.folder, self.server, self.heap_after_fill = build, folder, None, 0
        certificate, key = make_certificate(folder)
        self.local = {"KEYSHRED_DIR": str(folder / "data"), "XDG_STATE_HOME": str(folder / "state"),
                      "KEYSHRED_UNSEAL_KEY": joins.local["KEYSHRED_UNSEAL_KEY"] if joins else secrets.token_hex()}
        self.remote = {"KEYSHRED_CA": str(certificate)}
        # JSON is YAML. The log is kept small, since a long run would fill a gigabyte.
        (folder / "settings").write_text(json.dumps({
            "listen": "127.0.0.1:0", "tls_certificate": str(certificate), "tls_key": str(key),
            "access_log_files": 2, **settings}))
        made = self.run("init", "--settings", folder / "settings", *(["--join"] if joins else []))
        self.verifier_key = joins.verifier_key if joins else made["verifier_key"]

    def command(self, *words):
        return output(self.build / "keyshred", *words, "--yes", env=self.local)

    def run(self, *words):
        return json.loads(self.command(*words, "--json"))

    def start(self):
        with open(self.folder / "server.log", "a") as log:
            self.server = subprocess.Popen([self.build / "keyshred", "serve", "--json"],
                                           env=self.local, stdout=subprocess.PIPE, stderr=log)
        ready = self.server.stdout.readline()
        if not ready:
            raise Failure("keyshred did not start:\n" + (self.folder / "server.log").read_text())
        self.remote["KEYSHRED_ADDRESS"] = json.loads(ready)["address"]

    def stop(self):
        if self.server:
            self.server.terminate()
            self.server.communicate()
            self.server = None

    def add_token(self):
        self.remote["KEYSHRED_TOKEN"] = self.run(
            "token", "create", "--name", "bench", "--role", "service", "--role", "operator")["token"]

    def load(self, work, seconds, **flags):
        words = [f"--{name}={value}" for name, value in flags.items()]
        duration = "inf" if seconds is None else f"{seconds}s"
        cpu = cpu_seconds(self.server)
        figures = json.loads(output(self.build / "bench/keyshred_load", work,
                                    f"--duration={duration}", *words, env=self.remote))
        return figures | {"server_cpu_seconds": cpu_seconds(self.server) - cpu}

    def fill(self, subjects):
        """Gives each subject a key, and notes the heap that this took."""
        progress(f"keyshred: making {subjects:,} subjects")
        with self.storage_in_memory(room=subjects * 1000):
            self.start()
            self.add_token()
            self.load("create", None, subjects=subjects, batch=5000, in_flight=3)
            self.heap_after_fill = self.heap_bytes()
            self.stop()

    @contextlib.contextmanager
    def storage_in_memory(self, room):
        """Each new subject rewrites a page, so filling on a disk would take most of a run."""
        if not MEMORY.is_dir() or shutil.disk_usage(MEMORY).free < room:
            yield
            return
        storage = self.folder / "data/storage"
        with tempfile.TemporaryDirectory(prefix="keyshred-bench-", dir=MEMORY) as memory:
            moved = shutil.move(storage, memory)
            storage.symlink_to(moved)
            yield
            storage.unlink()
            shutil.copytree(moved, storage, copy_function=copy_by_pages)

    def heap_bytes(self):
        """Anonymous memory. The pages of the mapped database are the kernel's cache."""
        status = pathlib.Path(f"/proc/{self.server.pid}/status").read_text()
        return int(status.partition("RssAnon:")[2].split()[0]) * 1024

    def storage_bytes(self):
        return sum(os.stat(path).st_blocks * 512 for path in (self.folder / "data/storage").iterdir())

    def rates(self, subjects, seconds):
        """The figures of each kind of work."""
        works = {
            "encrypt": ("encrypt", {}),
            "decrypt": ("decrypt", {}),
            "data key": ("data-key", {}),
            "encrypt batch": ("encrypt", BATCH),
            "create": ("create", {"prefix": "single-", **ENDLESS}),
            "create batch": ("create", {"prefix": "batch-", **ENDLESS, **BATCH}),
            "erase": ("erase", {"prefix": "erased-", "batch": 1000, **ENDLESS}),
        }
        figures = {}
        for name, (work, flags) in works.items():
            progress(f"keyshred, {subjects:,} subjects: {name}")
            figures[name] = self.load(work, seconds, **{"subjects": subjects, **flags})
        return figures


@contextlib.contextmanager
def keyshred(build, subjects, **settings):
    """Yields a running vault whose subjects each have a key."""
    with tempfile.TemporaryDirectory(prefix="keyshred-bench-") as folder:
        vault = Keyshred(build, pathlib.Path(folder), settings)
        try:
            vault.fill(subjects)
            vault.start()
            yield vault
        finally:
            vault.stop()
