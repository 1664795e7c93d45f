"""The text of each published dataset's Hub card."""
