"""Reading and writing files: the one place where photos and masks meet the disk."""
