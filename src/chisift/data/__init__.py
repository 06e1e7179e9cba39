"""Users' containers, checked: matrices, frames, streams, texts and labels; and what a column is."""
