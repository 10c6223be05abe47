"""Devices, threads, batching and fast linear layers. Every internal torch operator lives here."""
