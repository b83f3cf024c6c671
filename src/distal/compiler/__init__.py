"""From Python to machine code, through LLVM. Nothing here knows of distances, and nothing else knows of LLVM."""
