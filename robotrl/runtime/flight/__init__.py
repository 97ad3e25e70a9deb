"""Supervising a multirotor: its guards, its take-off and its landings."""
