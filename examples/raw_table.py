"""Fit a table with strings, missing values and dates as it is, keep each shop in one fold, and retrain the export."""

import argparse
import runpy

import numpy as np
import pandas as pd

from autopipe import AutoPipe

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, default=20)
seconds = parser.parse_args().seconds

rng = np.random.default_rng(0)
rows = 1500
day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), unit="D")
orders = pd.DataFrame(
    {
        "order_id": np.arange(rows),
        "day": day.strftime("%d %b %Y"),
        "product": rng.choice(["tea", "coffee", "juice", None], rows),
        "price": np.where(rng.random(rows) < 0.1, np.nan, rng.uniform(2, 6, rows)),
    }
)
shop = rng.integers(0, 30, rows)
sold = 40 - 4 * orders["price"].fillna(4) + 10 * (day.day_of_week >= 5) + 6 * (orders["product"] == "coffee")
sold += rng.normal(0, 2, rows)

model = AutoPipe(max_time_mins=seconds / 60, random_state=0).fit(orders, sold, groups=shop)
print(model.task_, model.column_kinds_)
print(model.leaderboard_[["family", "optimistic_score", "constant_score", "weight"]].head())

model.export("sales_pipeline.py")
retrained = runpy.run_path("sales_pipeline.py")["fit"](orders, sold, groups=shop)
print("The export predicts the same:", np.allclose(retrained.predict(orders), model.predict(orders)))
