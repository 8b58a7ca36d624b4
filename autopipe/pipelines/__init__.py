"""Evolve pipelines as typed trees: the grammar, variation, survival, and building the estimator."""
