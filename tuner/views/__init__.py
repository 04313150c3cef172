"""Views of the record. Each can be rebuilt from it."""
