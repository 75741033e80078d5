"""A page on loopback for exploring one model. All inference happens in the server."""
