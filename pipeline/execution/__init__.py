"""Running a stage: its declared inputs, staged outputs, processes, signals and saved state."""
