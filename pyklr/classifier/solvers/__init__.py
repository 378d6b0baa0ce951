"""Two ways to one set of answers: the reference's own steps, and products with fixed matrices."""
