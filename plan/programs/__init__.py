"""The proof of what anyone's Pulumi program declares."""
