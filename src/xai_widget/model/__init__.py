"""The user's model, turned into scores and input gradients."""
