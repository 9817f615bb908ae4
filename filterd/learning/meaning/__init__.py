"""What terms mean: vectors that a sentence encoder, or the background alone, gives them in training."""
