"""The Transformer and its files on disk."""
