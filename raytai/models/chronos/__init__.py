"""Chronos-Bolt and Chronos-2 (Ansari et al., Amazon), run from their published weights."""
