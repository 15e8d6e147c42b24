"""The compiled part of the package, and the libraries that it needs."""
