"""What is remembered of a deployment, and what a change does to it."""
