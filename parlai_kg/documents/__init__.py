"""A user's files as sentences that can be searched: folder, readers, blocks, outline, index."""
