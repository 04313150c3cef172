"""The search in MLflow: runs, pictures and the registered model."""
