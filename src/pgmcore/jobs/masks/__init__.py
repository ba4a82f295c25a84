"""The job behind `pgmcore masks`: many boxes in, one record for each out."""
