"""One run: its identity, data, checkpoint and scores."""
