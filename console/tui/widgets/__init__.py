"""What the views are drawn with."""
