"""What the measures share: their registry, the method that a user asks for, and its result."""
