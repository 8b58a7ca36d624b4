"""The comments at the top of an export."""

import re
import sys

import numpy as np

from autopipe.records import Summary


def describe(summary: Summary) -> list[str]:
    """Say how the model scored, and which values were fitted in the search and are now constants."""
    score = f"{summary.score:.5g} (optimistic)" if np.isfinite(summary.score) else "none"
    lines = [f"Search score by {summary.metric!r}: {score}. Baseline: {summary.baseline_score:.5g}."]
    if summary.holdout:
        lines.append(f"Holdout score: {summary.holdout}.")
    for member in summary.members:
        plan = member.plan
        values = [f"{'at most ' * plan.stop}{plan.rounds} rounds"] if plan.rounds else []
        values += [f"a sample of {plan.rows} rows"] if plan.rows else []
        if values:
            lines.append(f"The search chose {' and '.join(values)} for {member.name!r}.")
    return lines


def library_versions(code: str) -> str:
    """List the libraries that some code imports, with the versions that are loaded."""
    packages = set(re.findall(r"^(?:from|import) (\w+)", code, flags=re.MULTILINE)) - sys.stdlib_module_names
    versions = {name: getattr(sys.modules.get(name), "__version__", "") for name in sorted(packages)}
    return ", ".join(f"{name} {version}" for name, version in versions.items() if version)
