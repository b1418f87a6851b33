"""What the rest of the plan shares: bundles, resolved pools, and the Addon and Cloud interfaces."""
