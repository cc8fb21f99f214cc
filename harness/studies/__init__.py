"""Studies. Each folder owns its cases, settings, metrics and report sections."""
