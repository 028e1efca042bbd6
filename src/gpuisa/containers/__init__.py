"""File formats that hold GPU code. Knows no instruction.

Readers work on memory views of a mapped file, and unpack only the objects that are asked for.
"""
