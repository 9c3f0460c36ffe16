"""Two copies of a shop in a scratch PostgreSQL: one for keyshred, one for hand-written SQL."""

import contextlib
import statistics

from keyshred_side import keyshred
from postgres import postgres
from programs import Failure, progress, seconds_of
from table import row

# A customer, 14 orders, 56 lines and 29 events.
ROWS_A_CUSTOMER = 100
BATCH = 1000

# A customer's rows are spread over the tables, as when they come in over years.
SHOP = """
CREATE TABLE customer AS SELECT i::int8 AS id, 'Customer ' || i AS name, i || '@example.com' AS email
  FROM generate_series(0, {customers} - 1) i;
CREATE TABLE orders AS SELECT i::int8 AS id, i::int8 * 7919 % {customers} AS customer_id,
  now() AS placed, md5(i::text) AS address FROM generate_series(0, 14 * {customers} - 1) i;
CREATE TABLE order_line AS SELECT i::int8 AS id, i::int8 / 4 AS order_id, i % 997 AS product,
  9.99 AS price FROM generate_series(0, 56 * {customers} - 1) i;
CREATE TABLE event AS SELECT i::int8 AS id, i::int8 * 104729 % {customers} AS customer_id,
  now() AS seen, '/page/' || i % 997 AS page FROM generate_series(0, 29 * {customers} - 1) i;
ALTER TABLE customer ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id), ADD FOREIGN KEY (customer_id) REFERENCES customer;
ALTER TABLE order_line ADD PRIMARY KEY (id), ADD FOREIGN KEY (order_id) REFERENCES orders;
ALTER TABLE event ADD PRIMARY KEY (id), ADD FOREIGN KEY (customer_id) REFERENCES customer;
CREATE INDEX ON orders (customer_id);
CREATE INDEX ON order_line (order_id);
CREATE INDEX ON event (customer_id);
VACUUM (FREEZE, ANALYZE);
"""

BY_HAND = r"""
\set ids '{{{ids}}}'
BEGIN;
SELECT array_agg(id) AS orders FROM orders WHERE customer_id = ANY(:'ids') \gset
DELETE FROM order_line WHERE order_id = ANY(:'orders');
DELETE FROM orders WHERE customer_id = ANY(:'ids');
DELETE FROM event WHERE customer_id = ANY(:'ids');
DELETE FROM customer WHERE id = ANY(:'ids');
COMMIT;
SELECT (SELECT count(*) FROM order_line WHERE order_id = ANY(:'orders'))
     + (SELECT count(*) FROM orders WHERE customer_id = ANY(:'ids'))
     + (SELECT count(*) FROM event WHERE customer_id = ANY(:'ids'))
     + (SELECT count(*) FROM customer WHERE id = ANY(:'ids'));
"""

TOTALS = "".join(f"SELECT count(*), sum(id) FROM {table};"
                 for table in ("customer", "orders", "order_line", "event"))


class Shops:
    def __init__(self, server):
        self.url, self.run = server.url, server.run

    def erase_by_hand(self, subjects):
        script = "".join(BY_HAND.format(ids=",".join(map(str, subjects[at:at + BATCH])))
                         for at in range(0, len(subjects), BATCH))
        if set(self.run("by_hand", script).split()) != {"0"}:
            raise Failure("the hand-written SQL left rows")

    def check_equal(self):
        if self.run("by_hand", TOTALS) != self.run("by_keyshred", TOTALS):
            raise Failure("keyshred and the hand-written SQL left different rows")


@contextlib.contextmanager
def shops(customers):
    # No background work falls into one side's time.
    with postgres(shared_buffers="2GB", max_wal_size="16GB", checkpoint_timeout="1h",
                  maintenance_work_mem="512MB", wal_level="minimal", max_wal_senders=0,
                  random_page_cost=1.1, autovacuum="off", jit="off") as server:
        progress(f"PostgreSQL: making {customers * ROWS_A_CUSTOMER:,} rows")
        server.run("postgres", SHOP.format(customers=customers))
        for database in "by_hand", "by_keyshred":
            server.run("template1", f"CREATE DATABASE {database} TEMPLATE postgres STRATEGY file_copy;")
        yield Shops(server)


def sql(options):
    """Each of three rounds erases a tenth of the customers from both copies."""
    customers, ours, theirs = options.rows // ROWS_A_CUSTOMER, [], []
    with shops(customers) as both, keyshred(options.build, 1) as vault:
        vault.load("create", None, prefix="", subjects=customers, batch=5000, in_flight=3)
        catalog, listed = vault.folder / "catalog.yaml", vault.folder / "subjects"
        vault.command("catalog", "discover", both.url("by_keyshred"), "-o", catalog)
        vault.command("catalog", "apply", catalog)
        for first in range(3):
            subjects = range(first, customers, 10)
            listed.write_text("".join(f"{subject}\n" for subject in subjects))
            both.run("postgres", "CHECKPOINT;")
            theirs.append(seconds_of(both.erase_by_hand, subjects))
            both.run("postgres", "CHECKPOINT;")
            # It fails unless every case is VERIFIED.
            ours.append(seconds_of(vault.command, "erase", "--from", listed, "--wait", "--timeout", "1h"))
            progress(f"{len(subjects):,} subjects: keyshred {ours[-1]:.2f} s, by hand {theirs[-1]:.2f} s")
        both.check_equal()
    yield row(f"erasing {len(subjects):,} subjects from {options.rows:,} rows, against hand-written SQL",
              "ms", statistics.median(ours) * 1e3, statistics.median(theirs) * 1e3, at_most=2)
