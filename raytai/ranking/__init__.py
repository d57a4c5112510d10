"""Learning which configs suit a series, and choosing among them."""
