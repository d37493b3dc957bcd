"""Text as people write it: lines, languages, sentences and placeholders."""
