"""The commands, and the configs, experiments and deployment that they drive."""
