"""Copying what people made out of Kafka, and back into it."""
