"""Images, masks and labels, as users have them, turned into tensors and a backdrop."""
