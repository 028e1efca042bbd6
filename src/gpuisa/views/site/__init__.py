"""The ISA viewer: static pages, and a server that adds a playground."""
