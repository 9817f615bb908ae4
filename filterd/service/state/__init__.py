"""What changes at run time: judgements, live profiles and their background. One compacted log holds them all."""
