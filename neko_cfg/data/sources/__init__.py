"""Where samples come from. A source gives dict samples by index, and does no decoding."""
