"""Whole-process time and memory of `index` and `quant`, beside kallisto and salmon.

The speed reference, gzipped 2x100 pairs, 2 threads. The peers' indexes take over 20 minutes to
build, so they are built, and timed, once.
"""

import os
import tempfile
import threading
import time
from pathlib import Path

from harness import ISOWEAVE, best_of, parser, run, verdict
from peers import kallisto_command, salmon_command
from references import kallisto_index, salmon_index, speed_reference
from samples import own_reads
from truths import KINDS, true_tpm

import isoweave
from isoweave.formats.reference import read_reference
from isoweave.simulate.short_reads import ShortReadModel, short_read_blocks


def through_pipes(reference, tpm, pairs, work, quant):
    """The cost of quantifying reads that are too many to keep on disk."""
    pipes = [work / "first", work / "second"]
    for pipe in pipes:
        os.mkfifo(pipe)

    def feed():
        with open(pipes[0], "wb") as first, open(pipes[1], "wb") as second:
            for block in short_read_blocks(reference.sequences, tpm, pairs, ShortReadModel(), 7):
                first.write(block.files[0])
                second.write(block.files[1])

    threading.Thread(target=feed, daemon=True).start()
    return run(*quant, "-1", pipes[0], "-2", pipes[1])


def main():
    options = parser(__doc__)
    options.add_argument("--pairs", type=int, default=10_000_000)
    options.add_argument("--truth", default="tra2", choices=KINDS)
    options.add_argument("--repeats", type=int, default=2, help="of isoweave; the best counts")
    options.add_argument("--deep-pairs", type=int, default=100_000_000, help="0 skips this run")
    options.add_argument("--skip-salmon", action="store_true")
    arguments = options.parse_args()
    cache, repeats = arguments.cache / "speed", arguments.repeats
    fasta, annotation = speed_reference(arguments.data, arguments.cache)
    reference = read_reference(transcripts=fasta, genome=None, annotation=annotation)
    tpm = true_tpm(arguments.truth, reference.transcripts, arguments.data, seed=1)
    sample = cache / f"{arguments.truth}-{arguments.pairs}"
    reads = own_reads(sample, reference, tpm, arguments.pairs, ShortReadModel(), seed=1)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        inputs = ["--transcripts", fasta, "--annotation", annotation]
        indexing = best_of(
            repeats, *ISOWEAVE, "index", *inputs, "--threads", 2, "-o", work / "index"
        )
        peer_index, peer_indexing = kallisto_index(fasta, cache)
        quant = [*ISOWEAVE, "quant", "-i", work / "index", "--threads", 2, "-o", work / "quant"]
        mates = ["-1", reads[0], "-2", reads[1]]
        costs = {
            "isoweave index": indexing,
            "kallisto index": peer_indexing,
            "quant --replicates 0": (bare := best_of(repeats, *quant, *mates, "--replicates", 0)),
            "quant": (default := best_of(repeats, *quant, *mates)),
            "kallisto quant": (
                peer := run(*kallisto_command(peer_index, reads, work / "kallisto"))
            ),
        }
        if not arguments.skip_salmon:
            costs["salmon quant"] = run(
                *salmon_command(salmon_index(fasta, cache)[0], reads, work / "s")
            )
        for label, cost in costs.items():
            print(f"{label}: {cost}", flush=True)
        start, files = time.perf_counter(), {"reads_1": reads[0], "reads_2": reads[1]}
        isoweave.quant(work / "index", work / "quant", **files, replicates=0, threads=2)
        print(f"isoweave.quant(replicates=0), in this process: {time.perf_counter() - start:.1f} s")

        for target, ratio, least in [
            ("quant --replicates 0", peer.seconds / bare.seconds, 3),
            ("quant", peer.seconds / default.seconds, 1),
            ("index", peer_indexing.seconds / indexing.seconds, 20),
        ]:
            verdict(f"{target}, {least}x as fast as kallisto", f"{ratio:.1f}x", ratio >= least)
        peaks = [("quant", bare, 2), ("index", indexing, 4)]
        if arguments.deep_pairs:
            deep = through_pipes(reference, tpm, arguments.deep_pairs, work, quant)
            peaks.append((f"quant of {arguments.deep_pairs:,} pairs", deep, 2))
        for label, cost, limit in peaks:
            verdict(f"{label} in {limit} GB", f"{cost.peak_gb:.2f} GB", cost.peak_gb <= limit)


if __name__ == "__main__":
    main()
