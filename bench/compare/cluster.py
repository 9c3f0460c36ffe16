"""Three nodes on PostgreSQL with a synchronous standby, against one Vault Transit."""

import contextlib
import pathlib
import tempfile

from keyshred_side import BATCH, ENDLESS, Keyshred
from postgres import postgres
from programs import Failure, progress
from table import row
from transit_side import transit

NODES = 3
# A cold run draws from this many times the subjects of a warm one, and a node's cache holds a tenth of them.
COLD = 20
DATABASE = {"shared_buffers": "1GB", "max_wal_size": "16GB", "synchronous_standby_names": "*"}


@contextlib.contextmanager
def nodes(build, url, **settings):
    """Yields the writer, then its followers."""
    with tempfile.TemporaryDirectory(prefix="keyshred-bench-") as top, contextlib.ExitStack() as running:
        top, started = pathlib.Path(top), []
        for number in range(NODES):
            (top / str(number)).mkdir()
            node = Keyshred(build, top / str(number), {"storage": url, "custody": str(top / "custody"), **settings},
                            joins=started[0] if started else None)
            running.callback(node.stop)
            node.start()
            node.add_token()
            started.append(node)
        if [node.run("status")["role"] for node in started] != ["writer"] + ["follower"] * (NODES - 1):
            raise Failure("the first node is not the writer")
        yield started


def bytes_a_subject(primary, writer, subjects):
    """Fills the vault. Returns what a subject takes in the table and its index, and in the WAL."""
    progress(f"cluster: making {subjects:,} subjects")
    start = primary.run("postgres", "SELECT pg_current_wal_lsn();").strip()
    writer.load("create", None, subjects=subjects, **BATCH)
    sizes = primary.run("postgres", "SELECT pg_total_relation_size('keyshred_vault.entries');"
                                    f"SELECT pg_current_wal_lsn() - '{start}';"
                                    "VACUUM ANALYZE; CHECKPOINT;")
    return [int(size) / subjects for size in sizes.split()]


def cluster(options):
    with transit(options.vault) as peer:
        theirs = peer.rates(options.subjects, options.seconds)
    warm, cold = options.subjects, options.subjects * COLD
    with (postgres(**DATABASE) as primary, postgres(standby_of=primary, **DATABASE),
          nodes(options.build, primary.url("postgres"), cached_keys=cold // 10) as (writer, follower, _)):
        def against(reference, target, name, node, work, **flags):
            progress(f"cluster: {name}")
            ours = node.load(work, options.seconds, **flags)
            return row(f"cluster {name}, against Vault", "/s", ours["rate"], theirs[reference]["rate"], target) | {
                "figures": [ours, theirs[reference]]}

        stored, logged = bytes_a_subject(primary, writer, cold)
        yield row(f"cluster database a subject at {cold:,}, against LMDB's budget", "B", stored, 450) | {
            "wal_bytes": logged}
        for role, node in ("the writer", writer), ("a follower", follower):
            node.load("create", None, subjects=warm, **BATCH)  # They exist, so this only reads them.
            yield against("encrypt", 2, f"encrypt at {role}, warm", node, "encrypt", subjects=warm)
            yield against("encrypt", None, f"encrypt at {role}, cold", node, "encrypt", subjects=cold)
        for role, node in ("the writer", writer), ("a follower", follower):
            yield against("create", None, f"create at {role}", node, "create", prefix=f"single {role}-", **ENDLESS)
            yield against("create", 5, f"create batch at {role}", node, "create", prefix=f"batch {role}-",
                          **ENDLESS, **BATCH)
        yield against("erase", None, "erase", writer, "erase", prefix="erased-", batch=1000, **ENDLESS)
