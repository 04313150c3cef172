"""The YAML spec: reading it, checking it, and turning it into trainer configs."""
