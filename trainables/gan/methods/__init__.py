"""One class per method. This file imports nothing, so that a config can read `defaults` without torch."""
