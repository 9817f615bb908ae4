"""Doucet's phrases: mining maximal frequent sequences, ranking them, and turning them into weighted pairs."""
