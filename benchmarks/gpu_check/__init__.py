"""`make gpu-check`: what to learn from a borrowed GPU, on a machine with no network."""
