"""Charts. `choose`, `lead` and their like decide what to show, as the plain data of `shapes`. `layout` places it on a
sheet, and `paint` has matplotlib turn a sheet into SVG or PNG."""
