"""Reading text, with no database: cleaning, redaction, words, sentences and dates."""
