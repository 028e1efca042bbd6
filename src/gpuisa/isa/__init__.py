"""Instruction sets: formats, codecs, rules and table data. Knows no file format."""
