"""Hand a fitted model over in a form that runs without autopipe.

A format is a function here of what `BaseSearch._models` gives, and a public method in `base.py` that calls it.
"""
