"""Guards: ways to keep an arm from stating what its evidence lacks."""
