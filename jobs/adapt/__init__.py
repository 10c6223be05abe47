"""`pivotqa adapt`: from a reader and unlabelled text to a reader that is better on such text."""
