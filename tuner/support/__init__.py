"""Small tools that know nothing of searches."""
