"""The models. ``base`` says what one is, and ``registry`` names them."""
