"""The work behind `pgmcore cut`, on one photo or many."""
