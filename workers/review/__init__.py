"""What people ask of stored results: corrections and reclassifying."""
