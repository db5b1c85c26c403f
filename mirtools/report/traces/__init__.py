"""The thread traces of `rocprofv3 --att`: the code that ran, and the clocks that it took."""
