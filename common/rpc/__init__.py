"""Thrift between the tiers: the messages, and authenticated links that carry them."""
