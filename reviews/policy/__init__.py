"""Reading queues and rules, and who must approve under them. `reviews.actions` changes them."""
