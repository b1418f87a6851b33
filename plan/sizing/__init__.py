"""The cheapest sizes and counts with which a stack still passes."""
