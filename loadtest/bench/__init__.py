"""The product beside the usual designs, on the same servers, in one run."""
