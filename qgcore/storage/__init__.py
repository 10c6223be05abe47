"""Files, Parquet, downloads, the model hub and format versions."""
