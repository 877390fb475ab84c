"""Drawing, blending and describing latents."""
