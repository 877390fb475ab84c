"""Changing faces and drawing them: what `generate`, `edit` and the studio share."""
