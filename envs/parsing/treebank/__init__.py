"""Takes files in Penn brackets, and gives trees that can be drawn and scored."""
