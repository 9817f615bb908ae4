"""The console's HTTP side: who may ask, the API with its description, and the pages."""
