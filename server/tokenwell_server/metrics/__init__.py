"""Prometheus metrics. No label ever holds a caller's own text, so their number is bounded."""
