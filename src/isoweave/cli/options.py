"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from isoweave.model.strandedness import StrandChoice

OutputFolder = Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder to write.")]
Threads = Annotated[
    int | None, Option(min=1, metavar="N", help="Threads to use.  [default: all usable CPUs]")
]
Quiet = Annotated[bool, Option("--quiet", help="Print only warnings and errors.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="Seed of the random numbers.")]

Transcripts = Annotated[Path | None, Option(metavar="FASTA", help="Transcript sequences.")]
Genome = Annotated[Path | None, Option(metavar="FASTA", help="Genome sequence.")]
Annotation = Annotated[Path | None, Option(metavar="GTF", help="Annotation, as GTF or GFF3.")]

Strandedness = Annotated[
    StrandChoice, Option(help="Of the first mates; dUTP libraries are reverse.")
]
ForceStrandedness = Annotated[
    bool, Option("--force-strandedness", help="Use --strandedness even against the data.")
]

Contrast = Annotated[
    str | None, Option(metavar="COLUMN,LEVEL,BASELINE", help="The two levels to compare.")
]
Coefficient = Annotated[
    str | None, Option(metavar="NAME", help="Instead, a slope or an interaction to test.")
]
