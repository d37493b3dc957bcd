"""All MLflow code. Stages write to a local journal, and a courier process delivers it."""
