"""Terms as the few primitive operations that the emulator runs, and that give a constant its value."""
