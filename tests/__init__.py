"""A regular package, so that the `tests` which torch-fidelity installs cannot shadow it."""
