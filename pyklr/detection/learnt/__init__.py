"""The search that is learnt from marked scenes."""
