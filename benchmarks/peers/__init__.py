"""nmtflow beside Marian, Sockeye and eole: the same data, model shape and threads."""
