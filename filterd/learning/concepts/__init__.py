"""Concepts: the things that a profile asks for together, each in all its wordings."""
