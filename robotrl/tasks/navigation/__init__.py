"""Tasks for a wheeled robot with a lidar."""
