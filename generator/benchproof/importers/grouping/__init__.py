"""Decides which cell each row belongs to. Unlike rows never share one, in this import or with an earlier one."""
