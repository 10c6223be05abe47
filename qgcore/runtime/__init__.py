"""What all the models share at run time: devices, threads, batches, fast layers, LoRA and checkpoints."""
