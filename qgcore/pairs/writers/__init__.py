"""The writers: a file each."""
