"""Fields, codecs, forms and tables, and the decoder and encoder that read them. Knows no vendor.

A *word* is one instruction as a little-endian integer, whatever its length.
"""
