"""Points from tables: CSV, Parquet, JSON lines and pandas frames."""
