"""The widgets and text layout that the views are drawn with."""
