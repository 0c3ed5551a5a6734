"""Bytes in, labels out. Knows nothing of Celery, Redis or S3."""
