"""What a workspace stores: its database, scenes, labels and their log."""
