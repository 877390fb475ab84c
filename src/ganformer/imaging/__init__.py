"""Decoding, rendering and augmenting images."""
