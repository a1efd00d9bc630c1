"""A report outside the site: tables as JSON or CSV, and summaries as Markdown."""
