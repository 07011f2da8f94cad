"""What support asks of the records, and an operator's corrections."""
