"""Training objectives: tensors in, numbers out."""
