"""Probes the vendors' tools and writes table data. Only the `learn` command imports it."""
