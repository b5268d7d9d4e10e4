"""What a user does. Each function validates, calls the other packages, and returns its result."""
