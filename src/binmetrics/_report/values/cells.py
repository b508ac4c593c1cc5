"""Turn cells of any type into text that can be compared."""

import polars as pl


def as_text(values: pl.Series) -> pl.Series:
    """Cast to text, so that a whole number reads the same as an integer and as a float."""
    if values.dtype == pl.Duration:
        return values.dt.to_string("polars")
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def trimmed(values: pl.Series) -> pl.Series:
    return as_text(values).str.normalize("NFC").str.strip_chars()


def spelling(values: pl.Series) -> pl.Series:
    """Give each value one spelling, so that `1,0`, ` +1` and `1.000e+00` are equal."""
    text = trimmed(values).str.to_lowercase()
    number = text.str.replace(r",0+$", "").cast(pl.Float64, strict=False)
    number = number.set(text.str.contains(r"^0\d"), None)  # 01 is a code, and not the number 1.
    whole = number.cast(pl.Int32, strict=False)
    return whole.cast(pl.String).zip_with((whole == number).fill_null(False), text)


def could_be_thousands(text: pl.Series, mark: str) -> pl.Series:
    """Tell, for each value that holds `mark`, whether it could separate thousands, as in 1,234."""
    marked = text.filter(text.str.contains(mark, literal=True))
    return marked.str.contains(r"^[-+]?[1-9]\d{0,2}[,.]\d{3}$")
