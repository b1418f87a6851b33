"""Everything that talks to a running cluster, other than through Pulumi's provider."""
