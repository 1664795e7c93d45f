"""The only local loop and the only round loop, and what they ask of an algorithm."""
