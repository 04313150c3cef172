"""What happened in a search, and where that is stored. It decides nothing."""
