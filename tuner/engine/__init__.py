"""Carries the policy's decisions out, and records what comes back."""
