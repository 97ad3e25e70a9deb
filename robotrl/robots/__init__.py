"""Robot descriptions, and the MuJoCo scenes built from them."""
