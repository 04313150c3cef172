"""Choosing trials, running them, and stopping the weak ones."""
