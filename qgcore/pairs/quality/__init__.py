"""How likely a pair is to be good, from what a reader makes of it."""
