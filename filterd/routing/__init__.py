"""The route stage: repeats, near-duplicates, caps and top-k windows. It knows no Kafka, file or clock."""
