"""What an experiment shows, as frozen values with no text. Each module has one kind: its types, and how they are found.

A conclusion has its winner, direction, pattern and figures as fields, and `report.words` has a sentence for each type.
"""
