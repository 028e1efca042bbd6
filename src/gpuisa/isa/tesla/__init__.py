"""NVIDIA Tesla (sm_10 to sm_13), as compute programs use it: one description, and three spellings of it."""
