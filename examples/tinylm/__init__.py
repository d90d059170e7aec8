"""A tiny language model. It computes with NumPy, and uses GPUs only to store its weights."""
