"""Tables, pickers and dialogs that several views share."""
