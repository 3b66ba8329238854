"""Transcript models on a genome. Coordinates are 0-based and half-open."""

from dataclasses import dataclass

from isoweave.model.arrays import Ints


@dataclass(frozen=True)
class Structures:
    """Where transcripts lie, one row each. A row without exons has no known place."""

    chroms: list[str]
    strands: Ints
    """+1, -1, or 0 where the annotation gives none."""
    exon_offsets: Ints
    exon_starts: Ints
    """Ascending within a transcript, on either strand."""
    exon_ends: Ints
    cds_starts: Ints
    """With `cds_ends`, the genomic span of the CDS, stop codon included; -1 if there is none."""
    cds_ends: Ints

    def spans(self) -> tuple[Ints, Ints]:
        """The start and end of each transcript. All must have exons."""
        return self.exon_starts[self.exon_offsets[:-1]], self.exon_ends[self.exon_offsets[1:] - 1]


@dataclass(frozen=True)
class Annotation:
    """The transcripts of a GTF or GFF3 file, in the order of their first row."""

    transcript_ids: list[str]
    gene_ids: list[str]
    gene_names: list[str]
    biotypes: list[str]
    """Empty strings where unknown."""
    parent_ids: list[str]
    """The annotated transcript that a refined one came from, else its own ID."""
    structures: Structures
