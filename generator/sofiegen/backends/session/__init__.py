"""What every target shares: the header, the checks of a call, loading, and the Session around them."""
