"""From a robot's model to a robot folder: all that training needs and a URDF does not say."""
