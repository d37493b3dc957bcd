"""Cleaning, splitting and encoding parallel text."""
