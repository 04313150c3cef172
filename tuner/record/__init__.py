"""The durable record of a search, and what follows from it alone."""
