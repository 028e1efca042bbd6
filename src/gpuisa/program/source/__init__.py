"""An object as a program that assembles to the same file, and in which whatever depends on an address has a label."""
