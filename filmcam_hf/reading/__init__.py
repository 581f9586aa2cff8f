"""Reading a mark: finding its geometry, weighing the evidence, and the verdict."""
