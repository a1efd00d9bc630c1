"""Page models, charts, templates, the site's build, and its publishing."""
