"""What an auditor is shown of a request, and the evidence that they can take away."""
