"""The only code that knows what an earlier release stored."""
