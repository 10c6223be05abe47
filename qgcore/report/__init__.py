"""The report, data card and README of a corpus."""
