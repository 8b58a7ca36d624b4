"""Print the race's tables as Markdown, and draw loss against budget."""

from pathlib import Path

import numpy as np
import pandas as pd
from systems import ABLATIONS, SYSTEMS
from tables import HERE, LISTS, read_tasks

PEERS = [name for name, system in SYSTEMS.items() if system.environment and name != "ebm"]
LONG = ("autopipe", 300)  # run on a few tasks only
BEST = "best of the peers"


def read_runs(results: Path) -> pd.DataFrame:
    return pd.concat([pd.read_csv(file).assign(system=file.stem) for file in sorted(results.glob("*.csv"))])


def peers_on(list_name: str) -> list[str]:
    return [name for name in PEERS if list_name in SYSTEMS[name].lists]


def losses_of(runs: pd.DataFrame, list_name: str) -> pd.DataFrame:
    """A row for each task and seed, and a column for each system and budget."""
    runs = runs[runs["task"].isin([task.name for task in read_tasks(list_name)])]
    losses = runs.pivot(index=["task", "seed"], columns=["system", "budget"], values="loss")
    peers = peers_on(list_name)
    peer_runs = runs[runs["system"].isin(peers) & (runs["budget"] == 60)].groupby(["task", "seed"])["loss"]
    losses[BEST, 60] = peer_runs.min()[peer_runs.size() == len(peers)]
    return losses


def ratios(losses: pd.DataFrame, ours: tuple, theirs: tuple) -> pd.Series:
    """For each task, the clipped loss ratio, averaged over the seeds on which both have an answer."""
    return np.exp(np.log((losses[ours] / losses[theirs]).dropna().clip(0.5, 2)).groupby("task").mean())


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def title(system: str) -> str:
    return SYSTEMS[system].title if system in SYSTEMS else system


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["-"] * len(header), *rows]) + "\n"


def ratio_table(losses: pd.DataFrame) -> str:
    ours = [column for column in sorted(losses) if column[0] in ("autopipe", "autopipe-single") and column[1] <= 60]
    others = [name for name in [*SYSTEMS, BEST] if not name.startswith("without-")]
    rivals = [column for name in others for column in losses if column[0] == name and column != LONG]

    def cell(column: tuple, rival: tuple) -> str:
        values = ratios(losses, column, rival)
        wins = f"{(values < 1).sum()}/{len(values)}"
        return (
            f"{geometric_mean(values):.3f} ({values.median():.3f}; {wins}; {values.max():.2f})" if len(values) else ""
        )

    rows = [[f"{title(r[0])}, {r[1]} s", *(cell(column, r) for column in ours)] for r in rivals if r not in ours]
    return markdown(["Against", *(f"{title(system)}, {budget} s" for system, budget in ours)], rows)


def loss_table(losses: pd.DataFrame) -> str:
    """Means over the seeds that the peers ran, so "none" if one of them has no answer."""
    columns = [column for name in ["autopipe", "forest", *PEERS] for column in sorted(losses) if column[0] == name]
    columns = [column for column in columns if column[1] <= 60]
    table = losses[columns].dropna(subset=columns[:1])
    if peers := [column for column in columns if column[0] != "autopipe"]:
        table = table.dropna(subset=peers, how="all")
    table = table.groupby("task").agg(lambda seeds: seeds.mean(skipna=False))
    rows = [[task, *("none" if np.isnan(loss) else f"{loss:.5g}" for loss in row)] for task, row in table.iterrows()]
    return markdown(["Task", *(f"{title(system)}, {budget} s" for system, budget in columns)], rows)


def ablation_table(losses: pd.DataFrame) -> str:
    rows = []
    for operator in ABLATIONS:
        if (column := (f"without-{operator}", 6)) in losses:
            values = ratios(losses, column, ("autopipe", 6))
            rows.append([f"`{operator}`", f"{geometric_mean(values):.3f}", f"{values.max():.2f} ({values.idxmax()})"])
    return markdown(["Without", "Loss ratio", "Most on one task"], rows) if rows else ""


def extras_table(runs: pd.DataFrame) -> str:
    """The longer budget beside the usual one, and the generated million rows."""
    runs = runs[runs["seed"] == 0]
    is_ours, long_tasks = runs["system"] == "autopipe", runs["task"][runs["budget"] == LONG[1]]
    shown = runs[(is_ours & runs["task"].isin(long_tasks) & (runs["budget"] >= 60)) | (runs["task"] == "million")]
    rows = [
        [run.task, f"{title(run.system)}, {run.budget} s", f"{run.loss:.5g}", f"{run.fit_seconds:.1f}"]
        for run in shown.sort_values(["task", "system", "budget"]).itertuples()
    ]
    return markdown(["Task", "System", "Loss", "Fit (s)"], rows)


def timing_table(runs: pd.DataFrame) -> str:
    runs = runs[~runs["system"].str.startswith("without-") & (runs["task"] != "million")]
    rows = [
        [
            f"{title(system)}, {budget} s",
            str(len(own)),
            str(own["loss"].isna().sum()),
            f"{own['fit_seconds'].max():.1f}",
        ]
        for (system, budget), own in runs.groupby(["system", "budget"])
    ]
    return markdown(["System", "Runs", "Failed", "Longest fit (s)"], rows)


def draw(losses: dict[str, pd.DataFrame], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, (list_name, table) in zip(figure.subplots(1, len(losses), squeeze=False)[0], losses.items(), strict=True):
        for system, marker in zip(["autopipe", *peers_on(list_name)], "osD^vP", strict=True):
            budgets = sorted(budget for name, budget in table if name == system and (name, budget) != LONG)
            values = [geometric_mean(ratios(table, (system, budget), ("forest", 60))) for budget in budgets]
            axes.plot(budgets, values, marker=marker, label=title(system))
        ticks = sorted({int(budget) for line in axes.lines for budget in line.get_xdata()})
        axes.axhline(1, color="grey", linewidth=0.8)
        axes.set(xscale="log", xlabel="Budget on one core (s)", title=f"The {list_name} list")
        axes.set_xticks(ticks, [str(tick) for tick in ticks])
        axes.minorticks_off()
    figure.axes[0].set_ylabel("Held-out loss over a default forest's")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def summarize(results: Path) -> None:
    runs = read_runs(results)
    losses = {name: table for name in LISTS if len(table := losses_of(runs, name))}
    for list_name, table in losses.items():
        print(f"The {list_name} list: loss ratio (median; wins; worst)\n\n{ratio_table(table)}\n{loss_table(table)}")
        print(ablation_table(table))
    print(extras_table(runs), timing_table(runs), sep="\n")
    if beside_forest := {name: table for name, table in losses.items() if ("forest", 60) in table}:
        draw(beside_forest, results / "loss_by_budget.png")


if __name__ == "__main__":
    summarize(HERE / "results")
