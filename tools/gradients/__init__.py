"""PyTorch's gradients for the sample models."""
