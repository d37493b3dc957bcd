"""The one owner of the device: selection, precision, memory and monitoring."""
