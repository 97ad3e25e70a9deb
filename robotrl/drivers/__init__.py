"""One robot protocol a file."""
