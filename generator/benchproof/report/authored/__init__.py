"""What an author writes: an article, a spec's `answer` and `about`, and a project's own templates.

`markup` reads the Markdown, and finds the references in it. `expressions` reads one reference, and `lookup` answers
each call in it from an analysis, with one of the values in `cited`. `filling` joins these, and gives text with no
links. `pages/embeds.py` adds the links, charts and tables that a page has.
"""
