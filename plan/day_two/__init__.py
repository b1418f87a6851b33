"""Rollouts, drains, upgrades and losses: which there are for a stack, and what is found of them."""
