"""A federation, what each of its clients sees, and views for other libraries."""
