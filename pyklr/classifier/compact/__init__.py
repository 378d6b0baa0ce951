"""A small model that is learnt from many views of each sample."""
