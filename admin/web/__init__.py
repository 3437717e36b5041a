"""What all routes share: the response envelope, request parsing, body limits and authorization."""
