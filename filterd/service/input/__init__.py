"""From the records of the input topics to documents, with the Schema Registry that some of them need."""
