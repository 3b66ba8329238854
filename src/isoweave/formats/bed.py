"""BED files of intervals."""

import polars as pl
from polars import col

from isoweave.formats.inputs import PathLike, read_text
from isoweave.runtime.errors import InputError

_WHOLE = r"^\d+(?:\.0|(?:\.\d+)?[eE]\+?\d+)?$"
"""R writes 100000 as 1e+05, and pandas as 100000.0."""


def read_bed(path: PathLike) -> pl.DataFrame:
    """`chrom, start, end, strand`; a strand is +1, -1, or 0 where the file gives none."""
    text = pl.Series("text", [read_text(path)]).str.split("\n")[0].alias("text")
    lines = text.to_frame().with_row_index("line", 1)
    # Names may hold spaces, so only a line with no other separator is split at these.
    bare = col("text").str.replace_all('"', "", literal=True).str.strip_chars()
    fields = (
        pl.when(bare.str.contains("\t"))
        .then(bare.str.split("\t"))
        .when(bare.str.contains(r"^[^\s,;]+ +\d"))
        .then(bare.str.extract_all(r"\S+"))
        .when(bare.str.contains(r"^[^,]*;"))
        .then(bare.str.split(";"))
        .otherwise(bare.str.split(","))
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
    has_digit = pl.any_horizontal(col("start", "end").str.contains(r"^\d+$|^\d.*\d$"))
    numbered = rows.head(4).select(has_digit.fill_null(False)).to_series()
    rows = rows.slice(numbered.arg_max() or 0).with_columns(
        *map(_whole_number, ("start", "end")),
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


def _whole_number(name: str) -> pl.Expr:
    value = col(name).cast(pl.Float64, strict=False)
    is_whole = col(name).str.contains(_WHOLE) & (value % 1 == 0) & (value < 1 << 32)
    return pl.when(is_whole).then(value).cast(pl.Int64, strict=False)
