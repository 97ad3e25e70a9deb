"""From a policy file to C99: `graph` translates, `source` writes the text, and `proof` checks it."""
