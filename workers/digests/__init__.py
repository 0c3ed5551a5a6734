"""What a subscription has matched, told by act: as a digest, a preview or a feed."""
