"""Settings, random streams, tensor files and the machine."""
