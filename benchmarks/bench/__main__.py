"""Speed and memory through the real commands, as the Markdown tables of docs/speed.md. All of it runs on the CPU."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import loky
from commands import Bench
from sections import SECTIONS
from workloads import Workloads

from parlai_kg.errors import KgError


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench BENCH=...", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"Any of {', '.join(SECTIONS)}. By default, all.")
    parser.add_argument(
        "--data",
        default=os.environ.get("PARLAI_KG_TEST_DATA"),
        help="The folder that has speed-dialogues.jsonl. By default, PARLAI_KG_TEST_DATA.",
    )
    parser.add_argument(
        "--datapath",
        default=os.environ.get("PARLAI_DATAPATH"),
        help="A ParlAI data folder that has CMU_DoG. By default PARLAI_DATAPATH, or else the archive in --data.",
    )
    parser.add_argument("--threads", type=int, default=loky.cpu_count(only_physical_cores=True), help="One a core.")
    parser.add_argument("--tiny", action="store_true", help="A few tiny batches a run, only to see that it works.")
    args = parser.parse_args()
    if unknown := set(args.sections) - SECTIONS.keys():
        parser.error(f"{min(unknown)} is no section. Choose from {', '.join(SECTIONS)}.")
    if args.threads < 1:
        parser.error("--threads must be at least 1.")
    return args


def main() -> int:
    args, start, failed = arguments(), time.perf_counter(), []
    if args.tiny:
        print("With --tiny, no figure below means anything.\n")
    with tempfile.TemporaryDirectory(prefix="parlai-kg-bench-") as folder:
        bench = Bench(Path(folder), args.threads, args.tiny)
        data = Workloads(Path(folder), args.data, args.datapath)
        for name in args.sections or SECTIONS:
            try:
                for table in SECTIONS[name](bench, data):
                    print(table, end="\n\n", flush=True)
            except KgError as error:
                print(f"The section {name} has no figures: {error}\n", file=sys.stderr)
                failed.append(name)
    missing = f", without {', '.join(failed)}" * bool(failed)
    print(f"Done in {time.perf_counter() - start:.0f} s{missing}.", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
