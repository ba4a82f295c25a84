"""Jobs that turn each photo of a folder into files and a row of a table."""
