"""Running on Google Cloud Dataflow."""
