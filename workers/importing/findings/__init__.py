"""What an import finds that its user should hear of."""
