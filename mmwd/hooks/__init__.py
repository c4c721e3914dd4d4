"""What a client's hooks add to the model's context: a brief, a recap after compaction, and known fixes."""
