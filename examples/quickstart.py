"""Predict a penguin's sex from a raw table, and print how good the model is. docs/tutorial.md credits the data."""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

from autopipe import AutoPipe

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, default=20)
seconds = parser.parse_args().seconds

birds = pd.read_csv(Path(__file__).with_name("penguins.csv")).dropna(subset="Sex")
bookkeeping = ["studyName", "Sample Number", "Individual ID", "Comments"]
X, y = birds.drop(columns=["Sex", *bookkeeping]), birds["Sex"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = AutoPipe(max_time_mins=seconds / 60, random_state=0).fit(X_train, y_train)

accuracy = model.evaluate(X_test, y_test).loc["accuracy"]
print(f"Accuracy on {len(y_test)} unseen penguins: {accuracy['value']:.0%} (baseline: {accuracy['baseline']:.0%})")
print(f"95% confidence interval: {accuracy['lower']:.0%} to {accuracy['upper']:.0%}")
print("Most important columns:", ", ".join(model.feature_importances_.nlargest(3).index))
