"""The largest table that is taken."""

from scipy import sparse

from autopipe.steps.frames import Table

MIN_ROWS = 4
MAX_ROWS = 100_000_000
MAX_COLUMNS = 1_000_000
MAX_SPARSE_COLUMNS = 2**25
MAX_VALUES = 5_000_000_000


def check_size(X: Table) -> None:
    """Refuse a table that is too large or too small, from its shape alone, before anything is copied."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) != 2:
        return
    rows, columns = shape
    is_sparse = sparse.issparse(X)
    for count, limit, what, way_out in [
        (rows, MAX_ROWS, "rows", "Pass a sample"),
        (columns, MAX_SPARSE_COLUMNS if is_sparse else MAX_COLUMNS, "columns", "Drop some first"),
        (getattr(X, "nnz", 0) if is_sparse else rows * columns, MAX_VALUES, "values", "Pass a sample"),
    ]:
        if count > limit:
            raise ValueError(f"X has {count:,} {what}, and the limit is {limit:,}. {way_out}.")
    if not columns:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if rows < MIN_ROWS:
        raise ValueError(f"X has {rows} samples (n_samples={rows}). It needs at least {MIN_ROWS}.")
