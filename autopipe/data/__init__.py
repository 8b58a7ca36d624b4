"""What the table's columns are and how they are spelled, and what the target is."""
