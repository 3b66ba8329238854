"""The types that cross packages."""
