"""The seed index, and the mapping of reads to transcripts."""
