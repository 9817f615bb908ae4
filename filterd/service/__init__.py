"""The daemon that runs the engine on Kafka, and the tools that talk to it."""
