"""Text to sections and symbols: macros, expressions and directives; also listings and hex."""
