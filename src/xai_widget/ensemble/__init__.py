"""Ways to combine explanations, as pure functions on tensors."""
