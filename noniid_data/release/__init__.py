"""The release format, and reading a release from a folder or the Hub."""
