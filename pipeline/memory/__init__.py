"""A translation memory: its index, exact and near matches, and corrections."""
