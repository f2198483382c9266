"""Model folders, and the import of pretrained backbones."""
