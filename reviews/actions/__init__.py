"""Every change to requests, queues and rules. The console, the API and jobs all call these.

A function that takes an `actor` checks its rights and opens the transaction. A function that takes
a `log` is a step inside a transaction.

To follow a vote, read `decisions.decide`, and then `outcomes.close`, which stores the outcome and
its delivery and wakes a resumer. `reviews.delivery` goes on from there.
"""
