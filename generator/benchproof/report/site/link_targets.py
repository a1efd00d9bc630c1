"""Notes which files a page's links were looked up among, since a converted page holds only while those stay."""

from mkdocs.structure.files import File, Files


class LinkTargets(Files):
    """Stands in for the site's files while one page is converted. `exists` has the answer to each look-up."""

    def __init__(self, files: Files) -> None:
        super().__init__([])
        self._site_files = files
        self.exists: dict[str, bool] = {}

    def get_file_from_path(self, path: str) -> File | None:
        file = self._site_files.get_file_from_path(path)
        self.exists[path] = file is not None
        return file


def are_unchanged(exists: dict[str, bool], files: Files) -> bool:
    return all((files.get_file_from_path(path) is not None) == was_there for path, was_there in exists.items())
