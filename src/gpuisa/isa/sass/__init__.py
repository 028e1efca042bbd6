"""NVIDIA SASS with 128-bit words. All that is known of a target is in its learned table."""
