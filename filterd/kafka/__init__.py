"""The only package that imports kafka-python. It knows topics, records and groups, and nothing of filtering."""
