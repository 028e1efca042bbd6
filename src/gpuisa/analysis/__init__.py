"""Questions about code, answered the same way for every vendor."""
