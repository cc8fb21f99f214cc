"""One small protocol, and the tensor code behind it for MLX and torch."""
