"""Text as ids: tokenizers, datasets on disk, and which ids translate which."""
