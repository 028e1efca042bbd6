"""AMD GCN and RDNA. Formats and codecs are written by hand; opcodes and operand types are in `tables/`."""
