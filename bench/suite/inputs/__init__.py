"""Subscriptions and messages to measure with, and the right answers to them."""
