"""Recipes, the partitions that they give, and the fingerprints that are pinned."""
