"""A report's Markdown pages. Each section gathers what its template shows, and `assemble` puts them together."""
