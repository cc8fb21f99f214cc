"""A package, so that its tests share a browser and close it when they end."""
