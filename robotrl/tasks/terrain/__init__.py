"""Walking on stairs, slopes, bumps and soft ground."""
