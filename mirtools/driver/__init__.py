"""Our policy: which passes run on an input, and which code is kept."""
