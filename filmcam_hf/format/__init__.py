"""What a mark is made of: the frame, its error-correcting code, and the keyed maps. See docs/format.md."""

LABEL = "filmcam format 1"  # first label of every derivation from a key
