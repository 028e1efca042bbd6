"""Whole objects, both ways: a program's text to a file, and a file to text that can be edited."""
