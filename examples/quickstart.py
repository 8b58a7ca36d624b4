"""Search for a model of scikit-learn's breast cancer table, then print its holdout score and its code."""

import argparse

from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import train_test_split

from autopipe import AutoPipe

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, default=20)
seconds = parser.parse_args().seconds

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
y = y.map({0: "malignant", 1: "benign"})
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = AutoPipe(max_time_mins=seconds / 60, random_state=0).fit(X_train, y_train)

print(model.export())
baseline = DummyClassifier().fit(X_train, y_train).score(X_test, y_test)
print(f"Holdout accuracy: {model.score(X_test, y_test):.3f} (baseline: {baseline:.3f})")
