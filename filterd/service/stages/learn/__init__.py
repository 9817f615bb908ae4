"""The learn stage: feedback in, stored judgements out."""
