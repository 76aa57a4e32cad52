"""The Insights page, the lists behind its figures, and the settings for learning."""
