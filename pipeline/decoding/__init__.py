"""Search and the engines: ids in, scored hypotheses out."""
