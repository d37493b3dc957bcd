"""The APIs that the server speaks. Each only turns requests into calls of the `Service`."""
