"""The one experiment runner, and the stages that it calls."""
