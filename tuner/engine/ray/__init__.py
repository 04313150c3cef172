"""All code that imports Ray. `cluster`, `supervisor` and `submission` import it late, after its variables are set."""
