"""Runs keyshred and its references one after the other on this machine, and prints ratios."""

import argparse
import json
import pathlib
import signal
import sys
import time

from cluster import cluster
from growth import growth
from programs import Failure, progress
from sql_side import sql
from table import print_table
from targets import against_transit, library, overload, revocation, scale, soak

PARTS = {"transit": against_transit, "library": library, "revocation": revocation, "overload": overload,
         "sql": sql, "cluster": cluster, "scale": scale, "growth": growth, "soak": soak}


def parse_options():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART",
                        help=f"any of {', '.join(PARTS)} (default: all but soak)")
    parser.add_argument("--quick", action="store_true", help="about a minute: short runs, without scale and growth")
    parser.add_argument("--json", action="store_true", help="print one object a line")
    parser.add_argument("--seconds", type=int, help="of each run (default: 5)")
    parser.add_argument("--subjects", type=int, help="on each side (default: 10,000)")
    parser.add_argument("--large", type=int, default=10_000_000, help="subjects, for scale")
    parser.add_argument("--cases", type=int, default=1_000_000, help="cases, subjects and rows, for growth")
    parser.add_argument("--rows", type=int, help="in the shop, for sql (default: 10,000,000)")
    parser.add_argument("--soak-minutes", type=float, default=20)
    parser.add_argument("--build", type=pathlib.Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--vault", type=pathlib.Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    left_out = {"soak", "scale", "growth"} if options.quick else {"soak"}
    options.parts = options.parts or [part for part in PARTS if part not in left_out]
    options.seconds = options.seconds or (2 if options.quick else 5)
    options.subjects = options.subjects or (2_000 if options.quick else 10_000)
    options.rows = options.rows or (500_000 if options.quick else 10_000_000)
    return options


def main():
    # So that the servers are stopped and their folders removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    options, rows, failed = parse_options(), [], []
    for part in options.parts:
        start = time.monotonic()
        try:
            for each in PARTS[part](options):
                rows.append({"part": part} | each)
                if options.json:
                    print(json.dumps(rows[-1]), flush=True)
        except Failure as failure:
            progress(f"bench: {failure}")
            failed.append(part)
        progress(f"{part} took {time.monotonic() - start:.0f} s")
    if rows and not options.json:
        print_table(rows)
    if failed:
        sys.exit(f"bench: failed: {', '.join(failed)}")


main()
