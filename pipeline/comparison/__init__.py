"""Two systems side by side: runs, model folders or files of translations."""
