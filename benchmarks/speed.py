"""Prints the table in docs/speed.md. Name groups of rows to run only those."""

import sys
import warnings

from endurance import folder, memory, soak
from functions import cold, first, grid, imports, others, stacks
from latency import latency
from walk import walk

GROUPS = {
    group.__name__: group
    for group in (cold, first, others, grid, walk, latency, stacks, imports, folder, memory, soak)
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - GROUPS.keys():
        sys.exit(f"Unknown group {unknown.pop()}. The groups are {', '.join(GROUPS)}.")
    warnings.filterwarnings("ignore", module="captum")
    print("| Work | Ours | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or GROUPS:
        for row in GROUPS[name]():
            print(row, flush=True)
