"""Recognise steps that make an error go away by doing harm. Nothing here is ever run."""
