"""The optional parts. They use the core's interface, and the core never imports them."""
