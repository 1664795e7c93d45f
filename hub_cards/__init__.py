"""The text of the dataset cards that `noniid-data build` fills in."""
