"""Everything else is in pyproject.toml."""

from setuptools import Distribution, setup


class WithDataFiles(Distribution):
    """An editable install asks by this name, and would leave out mirtools-triton.pth."""

    has_data = Distribution.has_data_files


setup(distclass=WithDataFiles)
