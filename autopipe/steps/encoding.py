"""The path by which models that 0.3.0 saved name their table encoder."""

from autopipe.migrations.encoders import StoredTableEncoder as TableEncoder

__all__ = ["TableEncoder"]
