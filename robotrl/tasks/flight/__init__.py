"""Tasks for a multirotor."""
