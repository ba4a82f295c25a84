"""The batch run behind `pgmcore masks`: many boxes in, one record each out."""
