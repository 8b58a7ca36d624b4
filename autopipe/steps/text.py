"""The path by which models that 0.3.0 saved name their text encoder."""

from autopipe.migrations.encoders import StoredTextEncoder as TextEncoder

__all__ = ["TextEncoder"]
