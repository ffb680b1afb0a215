"""Inline SVG. Colours and fonts come from style.css; no meaning rests on colour alone."""
