"""Moirai 1.0 and 1.1 (Woo et al., arXiv 2402.02592), on the module of uni2ts."""
