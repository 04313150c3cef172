"""A trial with several processes. To its slot, the whole group is one worker."""
