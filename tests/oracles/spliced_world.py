"""A small genome and SAM records written by hand, sharing no code with the simulator."""

import random
from dataclasses import dataclass, replace
from itertools import pairwise

import pysam

LENGTH = 30_000
PLUS = [(1000, 1400), (2000, 2300), (3000, 5000)]
MINUS = [(10_000, 11_500), (12_000, 12_300), (13_000, 13_400)]
SITES = {("+", 4000), ("+", 5000), ("-", 10_701), ("-", 10_001)}


@dataclass(frozen=True)
class Read:
    name: str
    flag: int
    start: int
    cigar: str
    tags: tuple = ()
    contig: str = "chr1"
    mapq: int = 60
    mate: int = -1
    span: int = 0
    bases: str = "*"

    def line(self):
        mate = ["=", self.mate + 1, self.span] if self.mate >= 0 else ["*", 0, 0]
        fields = [self.name, self.flag, self.contig, self.start + 1, self.mapq, self.cigar]
        return "\t".join(map(str, [*fields, *mate, self.bases, "*", *self.tags])) + "\n"


def ending_at(exons, strand, end):
    """`end` is 1-based."""
    return (
        [*exons[:-1], (exons[-1][0], end)]
        if strand == "+"
        else [(end - 1, exons[0][1]), *exons[1:]]
    )


def cigar_of(bases):
    operations, run = [], 1
    for before, after in pairwise(bases):
        if after > before + 1:
            operations.append(f"{run}M{after - before - 1}N")
            run = 0
        run += 1
    return "".join(operations) + f"{run}M"


def reads_of(exons, strand, per_kb, *, seed=1, sense=0.5, paired=False, fragment=50, length=50):
    """Uniform fragments of one transcript. `sense` is the share of first reads that are sense."""
    rng = random.Random(repr((seed, exons, per_kb)))
    bases, reads = [b for start, end in exons for b in range(start, end)], []
    for _ in range(round(per_kb * (len(bases) - fragment) / 1000)):
        first, name = rng.randint(0, len(bases) - fragment), f"r{rng.getrandbits(48)}"
        piece = bases[first : first + fragment]
        reverse = (rng.random() < sense) != (strand == "+")
        for second in range(1 + paired):
            own, other = (
                (piece[-length:], piece[:length]) if reverse else (piece[:length], piece[-length:])
            )
            cigar = cigar_of(own)
            read = Read(name, 16 * reverse, own[0], cigar, (f"XS:A:{strand}",) * ("N" in cigar))
            if paired:
                span = (piece[-1] + 1 - piece[0]) * (-1 if reverse else 1)
                flag = read.flag + 3 + 32 * (not reverse) + (128 if second else 64)
                read = replace(read, flag=flag, mate=other[0], span=span)
            reads.append(read)
            reverse = not reverse
    return reads


def two_genes(proximal=1500, distal=500, **options):
    """A gene on each strand, each with two 3' ends: `SITES`."""
    return [
        *reads_of(ending_at(PLUS, "+", 4000), "+", proximal, **options),
        *reads_of(PLUS, "+", distal, **options),
        *reads_of(ending_at(MINUS, "-", 10_701), "-", proximal, **options),
        *reads_of(MINUS, "-", distal, **options),
    ]


def write(path, reads, contigs=None, sort=True):
    """SAM or BAM, by the suffix."""
    contigs = contigs or {"chr1": LENGTH}
    order = {name: number for number, name in enumerate(contigs)}
    reads = sorted(reads, key=lambda r: (order[r.contig], r.start)) if sort else reads
    header = "".join(f"@SQ\tSN:{name}\tLN:{size}\n" for name, size in contigs.items())
    sam = path.with_suffix(".sam")
    sam.write_text("@HD\tVN:1.6\tSO:coordinate\n" + header + "".join(r.line() for r in reads))
    if path.suffix == ".bam":
        pysam.view("-b", "-o", str(path), str(sam), catch_stdout=False)
    return path


def write_genome(path, name="chr1", planted=()):
    """Without A or T, except for the two genes' splice motifs and what is `planted`."""
    letters = random.Random(1).choices("CG", k=LENGTH)
    motifs = [
        piece
        for exons, (left, right) in ((PLUS, ("GT", "AG")), (MINUS, ("CT", "AC")))
        for (_, donor), (acceptor, _) in pairwise(exons)
        for piece in ((donor, left), (acceptor - 2, right))
    ]
    for start, text in [*motifs, *planted]:
        letters[start : start + len(text)] = text
    path.write_text(f">{name}\n{''.join(letters)}\n")
    return path


def gtf_lines(name, gene, exons, strand, cds=None, contig="chr1"):
    tags = f'gene_id "{gene}"; transcript_id "{name}";'
    rows = [("exon", start, end, ".") for start, end in exons]
    if cds:
        rows += [
            ("CDS", max(s, cds[0]), min(e, cds[1]), "0")
            for s, e in exons
            if s < cds[1] and e > cds[0]
        ]
    return "".join(
        f"{contig}\tt\t{kind}\t{s + 1}\t{e}\t.\t{strand}\t{frame}\t{tags}\n"
        for kind, s, e, frame in rows
    )


def write_annotation(path, contig="chr1"):
    genes = ("p1", "P", PLUS, "+"), ("m1", "M", MINUS, "-")
    path.write_text("".join(gtf_lines(*gene, contig=contig) for gene in genes))
    return path


def near(sites, expected, tolerance=15):
    """Whether the calls are the expected ends, one for one."""
    calls, expected = sorted(sites.select("strand", "position").rows()), sorted(expected)
    return len(calls) == len(expected) and all(
        a[0] == b[0] and abs(a[1] - b[1]) <= tolerance for a, b in zip(calls, expected, strict=True)
    )
