"""What finds new, changed and deleted documents."""
