"""Alternative splicing events, and the share of transcripts that include each."""
