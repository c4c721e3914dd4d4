"""One person's transcripts and notes: kept, indexed, ranked and forgotten."""
