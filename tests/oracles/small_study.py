"""A study of 52 genes and 4 samples, with a file of every kind that some command reads."""

import gzip
import os
import threading
from contextlib import suppress
from functools import cache

import pysam
from oracles.short_reads import dna

import isoweave
from isoweave.formats.reference import read_reference
from isoweave.formats.transcript_fasta import write_transcripts

GENES, SPACING = 52, 2000
FORMS = {"long": [(0, 300), (400, 500), (600, 1500)], "short": [(0, 300), (600, 1100)]}
SAMPLES = ["s0", "s1", "s2", "s3"]

INPUTS = {
    "index": {"transcripts": "transcripts.fa", "annotation": "genes.gtf"},
    "index --genome": {"genome": "genome.fa", "annotation": "genes.gtf"},
    "quant": {
        "reads_1": "reads_1.fq",
        "reads_2": "reads_2.fq",
        "long": "long_reads.fq",
        "long_counts": "counts.tsv",
    },
    "simulate": {"genome": "genome.fa", "annotation": "genes.gtf", "truth": "truth.tsv"},
    "assemble": {
        "bams": "s0.sam",
        "genome": "genome.fa",
        "annotation": "genes.gtf",
        "repeats": "repeats.bed",
        "known_sites": "sites.bed",
    },
    "enumerate": {},
    "psi": {"abundances": "tpm.tsv", "annotation": "genes.gtf"},
    "compare": {"sheet": "sheet.csv", "annotation": "genes.gtf", "genome": "genome.fa"},
    "explain": {
        "abundances": "tpm.tsv",
        "genome": "genome.fa",
        "annotation": "genes.gtf",
        "motifs": "motifs.meme",
        "sheet": "sheet.csv",
    },
}
"""The files that each command reads, by argument."""


class SmallStudy:
    def __init__(self, folder, random):
        self.folder, self.clean = folder, cache(self._clean)
        self._write_reference()
        self._write_samples(random)
        self.others = {
            "quant": {"index": folder / "index", "replicates": 10},
            "simulate": {"fragments": 500, "long_reads": 20},
            "assemble": {"names": ["s0"]},
            "enumerate": {"assembly": folder / "assembly"},
            "compare": {"design": "~ condition", "contrast": "condition,treated,control"},
        }

    def text(self, name):
        return (self.folder / name).read_bytes()

    def arguments(self, command):
        files = {argument: self.folder / name for argument, name in INPUTS[command].items()}
        return files | self.others.get(command, {})

    def run(self, command, output, **changes):
        """The bytes of each file written, except those that name the inputs."""
        name = {"simulate": "simulate_sample", "enumerate": "enumerate_isoforms"}.get(command)
        function = getattr(isoweave, name or command.split()[0])
        function(output=output, **self.arguments(command) | {"threads": 1} | changes)
        return contents(output)

    def _clean(self, command):
        return self.run(command, self.folder / f"clean {command}")

    def _write(self, name, lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))

    def _write_reference(self):
        text, rows, self.ids = dna(GENES * SPACING, 1), [], []
        for gene in range(GENES):
            for form, exons in FORMS.items():
                self.ids.append(f"g{gene}{form}")
                coding = [("CDS", max(a, 100), min(b, 800)) for a, b in exons]
                for kind, *span in [("exon", *exon) for exon in exons] + coding:
                    start, end = (gene * SPACING + 200 + at for at in span)
                    names = f'gene_id "g{gene}"; transcript_id "{self.ids[-1]}";'
                    rows.append(f"chr1\t.\t{kind}\t{start + 1}\t{end}\t.\t+\t.\t{names}")
        self._write("genes.gtf", rows)
        self._write("genome.fa", [">chr1", *(text[at : at + 60] for at in range(0, len(text), 60))])
        self._write("repeats.bed", ["chr1\t1750\t1900", "chr1\t5000\t5100"])
        ends = range(1700, GENES * SPACING, SPACING)
        self._write("sites.bed", [f"chr1\t{end - 1}\t{end}\tsite\t0\t+" for end in ends])
        lines = ["MEME version 5", "ALPHABET= ACGU"]
        for number in range(3):
            lines += [f"MOTIF m{number} P{number}", "letter-probability matrix: w= 6"]
            lines += [" ".join(".97" if b == x else ".01" for b in "ACGT") for x in dna(6, number)]
        self._write("motifs.meme", lines)

    def _write_samples(self, random):
        folder = self.folder
        reference = {"genome": folder / "genome.fa", "annotation": folder / "genes.gtf"}
        isoweave.index(folder / "index", **reference, threads=1)
        tpm = random.uniform(1, 100, (len(self.ids), len(SAMPLES))).round(2)
        rows = ("\t".join(map(str, [name, *row])) for name, row in zip(self.ids, tpm, strict=True))
        self._write("tpm.tsv", ["\t".join(["transcript_id", *SAMPLES]), *rows])
        for name, heading in ("truth.tsv", "tpm"), ("counts.tsv", "count"):
            rows = (f"{name}\t{row[0]:.0f}" for name, row in zip(self.ids, tpm, strict=True))
            self._write(name, [f"transcript_id\t{heading}", *rows])
        made, sheet = folder / "made", ["sample,condition,bam,quant"]
        for number, sample in reversed(list(enumerate(SAMPLES))):
            truth = {"truth": folder / "tpm.tsv", "truth_column": sample, "seed": number}
            sizes = {"fragments": 4000, "long_reads": 100, "alignments": True}
            isoweave.simulate_sample(made, **reference, **truth, **sizes, threads=1)
            for name in "reads_1", "reads_2", "long_reads":
                text = gzip.decompress((made / f"{name}.fastq.gz").read_bytes())
                (folder / f"{name}.fq").write_bytes(text)
            (made / "alignments.bam").rename(bam := folder / f"{sample}.bam")
            mates = {f"reads_{mate}": folder / f"reads_{mate}.fq" for mate in (1, 2)}
            isoweave.quant(folder / "index", folder / sample, **mates, replicates=20, threads=1)
            condition = "treated" if number > 1 else "control"
            sheet.insert(1, f"{sample},{condition},{bam},{folder / sample}")
        self._write("sheet.csv", sheet)
        (folder / "s0.sam").write_text(pysam.view("-h", "--no-PG", str(bam)))
        isoweave.assemble(bam, folder / "assembly", threads=1)
        write_transcripts(folder / "transcripts.fa", read_reference(transcripts=None, **reference))


def contents(output):
    files = sorted(output.rglob("*")) if output.is_dir() else [output]
    return {
        path.relative_to(output): path.read_bytes()
        for path in files
        if path.is_file() and path.suffix != ".json"
    }


def piped(path, data):
    """A FIFO that gives `data` once."""

    def feed():
        with suppress(BrokenPipeError):
            path.write_bytes(data)

    os.mkfifo(path)
    threading.Thread(target=feed, daemon=True).start()
    return path
