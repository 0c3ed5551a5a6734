"""S3 event notifications, from SQS or from MinIO through a Redis list."""
