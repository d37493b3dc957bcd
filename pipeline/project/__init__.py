"""A project folder: its layout, its settings file, and making a new one."""
