"""Sorting scores together with their weights.

The bits of both floats are packed into one 128-bit integer, with the score in the upper half.
Polars sorts such bare values three times as fast as rows, and no digit is lost.
"""

import polars as pl

from binmetrics._core.unstable import INT128

_UPPER_HALF = pl.lit(2**64, INT128)
_ALL_BUT_THE_SIGN = 2**63 - 1


def _flipped_if_negative(bits: pl.Expr) -> pl.Expr:
    """Make a float's bits sort as the float does. A second call undoes the first.

    Negative floats sort in the reverse order of their bits, so those bits are flipped.
    """
    return pl.when(bits < 0).then(bits ^ _ALL_BUT_THE_SIGN).otherwise(bits)


def falling_pairs(score: pl.Expr, weight: pl.Expr) -> pl.Expr:
    """Aggregate the rows into a list of structs of `score` and `weight`, highest score first."""
    upper = _flipped_if_negative(score.reinterpret(dtype=pl.Int64))
    lower = weight.reinterpret(dtype=pl.UInt64)
    packed = upper.cast(INT128) * _UPPER_HALF + lower.cast(INT128)
    score_bits = _flipped_if_negative((pl.element() // _UPPER_HALF).cast(pl.Int64))
    weight_bits = pl.element().cast(pl.UInt64, wrap_numerical=True)
    unpacked = pl.struct(
        score=score_bits.reinterpret(dtype=pl.Float64),
        weight=weight_bits.reinterpret(dtype=pl.Float64),
    )
    return packed.sort(descending=True).implode().list.eval(unpacked)
