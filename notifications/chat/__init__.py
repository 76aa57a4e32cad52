"""What every chat shares: accounts, a card's life, clicks and forms. See `protocol` to add one."""
