"""This machine's GPUs: which of them the job may use, who gets which, and their meters."""
