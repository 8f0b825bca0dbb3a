"""Differentiate a program, compile it to native code with LLVM, and run it."""
