"""Bags, readers and stores."""
