"""The `phrases` signal: keyphrases and mined phrases, as weighted word pairs within a sentence."""
