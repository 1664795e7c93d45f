"""The paper's figures, its grid of runs, and its protocol."""
