"""Model bundles, and their models on LiteRT."""
