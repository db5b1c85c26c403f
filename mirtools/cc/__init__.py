"""The compiler launcher for HIP: the user's own compiler, with its device assembly rewritten."""
