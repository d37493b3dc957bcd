"""The Translator that users hold, and the way from their text to an engine and back."""
