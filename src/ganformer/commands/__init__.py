"""One typed function per command; its docstring is the command's help."""
