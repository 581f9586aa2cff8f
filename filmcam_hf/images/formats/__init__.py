"""One class a file format. Each replaces a file's pixels and carries the rest over, byte for byte where it can."""
