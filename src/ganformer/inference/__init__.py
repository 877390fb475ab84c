"""Using a trained generator, without Lightning."""
