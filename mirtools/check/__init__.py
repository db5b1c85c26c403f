"""The equivalence checker and the linter. Neither shares code with the passes that it judges."""
