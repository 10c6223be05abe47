"""The filters that reject candidates, and the scorers that they need. These files load without torch."""
