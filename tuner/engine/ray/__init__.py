"""All that imports Ray. `cluster`, `node` and `submission` import it only once that is safe."""
