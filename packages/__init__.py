"""The Debian packages that pyperfd needs, and the code that unpacks them for another architecture."""
