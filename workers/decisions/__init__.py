"""Editors' decisions: which one holds, how they are made and stored, and what follows from them."""
