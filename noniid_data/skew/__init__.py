"""Measures and plots of skew, as functions of a partition and a sample of its rows."""
