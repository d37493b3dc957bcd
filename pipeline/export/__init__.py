"""Turning a trained model into a folder that runs without torch, and proving that it does."""
