"""The export, the progress bar and the tables, all made from records and estimators."""
