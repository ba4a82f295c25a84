"""Long runs over many files, for both packages."""
