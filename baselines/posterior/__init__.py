"""The Gaussian study of client drift, after Michael Feil. docs/posterior.md explains it."""
