"""Generates target/tables from LLVM's static libraries: `python -m mirtools.target.generator`."""
