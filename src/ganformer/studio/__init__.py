"""The page of `ganformer studio`. It uses only the public Python API, and `model` needs no web library."""
