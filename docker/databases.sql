-- Optuna and MLflow each keep a table called alembic_version, so they cannot share a database.
CREATE DATABASE optuna;
CREATE DATABASE mlflow;
