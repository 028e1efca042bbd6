"""Text to bytes: source files with labels and symbols, and pasted hex."""
