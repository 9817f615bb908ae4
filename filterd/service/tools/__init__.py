"""The work of the commands that talk to a running deployment."""
