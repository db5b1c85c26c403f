"""The inner loops of the search, in the subset of Python that `native` compiles."""
