"""All Prefect code. It drives DVC, and imports nothing from `pipeline`."""
