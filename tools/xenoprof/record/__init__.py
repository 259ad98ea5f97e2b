"""`xenoprof record`: everything that needs a running xenio host."""
