"""Other people's kernels, which prove the simulator and which our speed is measured against."""
