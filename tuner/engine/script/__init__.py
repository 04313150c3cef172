"""Runs `trainer: script` in a worker, and turns what it prints and writes into outcomes."""
