"""Learning from a corpus itself which of its pairs are no translations."""
