"""What the tables, figures and claims of all kinds of study share. Needs no torch."""

TABLE_ENDINGS = (".csv", ".md", ".tex", "-tabular.tex")  # of the files of each table
