"""This program's own components. Hardpoint's are under `hardpoint.components`, so the names never clash."""
