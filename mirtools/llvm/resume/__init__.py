"""Stop llc at a cut and resume it, repairing what the cut loses."""
