"""What the console remembers of Kafka. Each cache follows its topics in a thread, and is rebuilt from them."""
