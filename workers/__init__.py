"""Everything that talks to a service."""
