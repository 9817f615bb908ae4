"""The stages of the daemon, each a consumer group with a thread of its own, and what they share."""
