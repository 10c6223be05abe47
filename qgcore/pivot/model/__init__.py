"""The network of the answer-pivot model, and the tensors that it reads."""
