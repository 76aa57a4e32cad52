"""Changes to signals, to their patterns and to the policy on them."""
