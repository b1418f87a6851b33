"""The proof against the real kube-scheduler, on many more pairs than the tests try."""

import sys
import tempfile
from pathlib import Path

from hardpoint.sandbox.cluster import Sandbox
from support import differential

BATCHES, PAIRS = 10, 500

bound, disagreements = 0, []
for seed in range(100, 100 + BATCHES):
    pairs = differential.generate(seed, PAIRS)
    # Starting anew is quicker than deleting a batch's nodes and pods.
    with Sandbox(Path(tempfile.mkdtemp())).running([]) as sandbox:
        verdicts = differential.scheduled(sandbox.client(), pairs)
    bound += sum(verdicts)
    disagreements += [pair for pair, verdict in zip(pairs, verdicts, strict=True) if pair.proved() != verdict]

total = BATCHES * PAIRS
print(*disagreements, sep="\n")
print(f"{total} pairs: {bound} bound, {total - bound} not, {len(disagreements)} disagreements")
sys.exit(bool(disagreements) or not total / 4 <= bound <= total * 3 / 4)
