"""From requests to metrics: each round alone, and then the rounds of a cell together."""
