"""The bundled specs, one YAML file for each experiment."""
