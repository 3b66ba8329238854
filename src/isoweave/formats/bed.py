"""BED files of intervals."""

import polars as pl
from polars import col

from isoweave.formats.inputs import PathLike, read_text
from isoweave.runtime.errors import InputError

_FIELD = r'[^\s,;"]+'


def read_bed(path: PathLike) -> pl.DataFrame:
    """`chrom, start, end, strand`; a strand is +1, -1, or 0 where the file gives none."""
    text = pl.Series("text", [read_text(path)]).str.split("\n")[0].alias("text")
    lines = text.to_frame().with_row_index("line", 1)
    # Names may hold spaces, so only a line without tabs is split at anything else.
    tabbed = col("text").str.replace_all('"', "", literal=True).str.strip_chars().str.split("\t")
    fields = (
        pl.when(col("text").str.contains("\t"))
        .then(tabbed)
        .otherwise(col("text").str.extract_all(_FIELD))
    )
    rows: pl.DataFrame = (
        lines.filter(~col("text").str.contains(r'^[\s"]*(?:#|track\s|browser\s|[\s,;"]*$)'))
        .select("line", fields=fields)
        .select(
            "line",
            **{
                name: col("fields").list.get(place, null_on_oob=True).str.strip_chars()
                for name, place in {"chrom": 0, "start": 1, "end": 2, "strand": 5}.items()
            },
        )
    )
    # Before the first interval there may be a title and the columns' names.
    numbered = rows["start"].str.contains(r"\d").fill_null(False).head(4)
    rows = rows.slice(numbered.arg_max() or 0).with_columns(
        col("start", "end").cast(pl.Int64, strict=False),
        col("strand").replace_strict({"+": 1, "-": -1}, default=0, return_dtype=pl.Int64),
    )
    faulty = rows.filter(~col("start").is_between(0, col("end")).fill_null(False))
    if len(faulty):
        raise InputError(
            f"{path}: line {faulty['line'][0]} is not BED; it needs a contig, "
            "then a start and an end as whole numbers, with the start first"
        )
    if rows.is_empty():
        raise InputError(f"{path}: holds no intervals")
    return rows.drop("line")
