"""From the archive to the subscribers."""
