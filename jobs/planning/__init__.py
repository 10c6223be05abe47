"""Planning and following the long commands: their dry runs, their disk, their time left, and `status`."""
