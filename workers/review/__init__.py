"""What people ask of stored results: spreadsheets to review, reclassifying and purging."""
