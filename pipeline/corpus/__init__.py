"""Reading, cleaning and splitting parallel text."""
