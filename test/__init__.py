"""Makes `test` this folder, and not the standard library's package of that name."""
