"""NVIDIA SASS, from Maxwell on. The encodings of a target are all in its learned table."""
