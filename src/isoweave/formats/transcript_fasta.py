"""A reference's transcripts as FASTA, for other programs."""

from pathlib import Path

import numpy as np

from isoweave.formats.fasta import write_fasta
from isoweave.model.transcripts import Reference


def write_transcripts(path: Path, reference: Reference) -> None:
    """Headers name the gene as Ensembl's do, so that reading the file back keeps it."""
    table, sequences = reference.transcripts, reference.sequences
    headers = (f"{name} gene:{gene}" for name, gene in zip(table.ids, table.gene_ids, strict=True))
    write_fasta(path, zip(headers, np.split(sequences.bases, sequences.offsets[1:-1]), strict=True))
