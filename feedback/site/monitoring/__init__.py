"""What an operator watches: probes, metrics and log lines."""
