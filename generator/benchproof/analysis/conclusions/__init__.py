"""What a report says in the end: its answer, its claims' outcomes, the gate, and the author's prose."""
