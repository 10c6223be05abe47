"""Devices, threads, batching and fast matrix products. Every internal torch operator lives here."""
