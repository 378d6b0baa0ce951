"""A model's fixed matrices: the Gram matrix, the inverse, and their parts as packed operands."""
