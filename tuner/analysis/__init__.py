"""What the record shows: the winner, the verdict and the effects of settings. Pure functions."""
