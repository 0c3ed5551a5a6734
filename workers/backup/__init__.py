"""Backups of the store and the inbox, in a folder or a bucket, and restoring from them."""
