"""Charts: `choose` decides what to show, as plain data, and `draw` turns that into SVG."""
