"""Frozen judges, each with a record of where its weights come from."""
