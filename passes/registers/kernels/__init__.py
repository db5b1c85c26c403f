"""The packer, which is compiled to machine code."""
