"""What the tables, figures and claims of all kinds of study share. Needs no torch."""
