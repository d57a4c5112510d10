"""The Ray Tune searcher and its memory."""
