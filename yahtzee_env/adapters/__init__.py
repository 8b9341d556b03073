"""What the environments of each library share."""
