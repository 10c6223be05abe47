"""The verifier: a reader that was trained further to tell whether a pair is good."""
