"""Articles: Markdown in specs/articles/ whose references reach across reports.

`source` reads the file, and `shelf` analyses the reports that it asks for. `body` fills in its text, `closing` gathers
the limitations and hashes of all that was cited, and `page` puts them together.
"""
