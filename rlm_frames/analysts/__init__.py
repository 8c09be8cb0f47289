"""Haiku's reports on partitions, checked against the data."""
