"""How good generated images, and learnt features, are."""
