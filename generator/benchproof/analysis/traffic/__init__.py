"""Conclusions on what a workload is made of: the parts of a mix, a conversation's turns, and reasoning."""
