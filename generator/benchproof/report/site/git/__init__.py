"""The project's git repository, and the versions of the site on its gh-pages branch."""
