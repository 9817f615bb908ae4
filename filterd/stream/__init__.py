"""The shell that runs the engine on Kafka: the match, route and learn stages, and the tools around them."""
