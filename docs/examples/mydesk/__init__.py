"""One of each extension. `settings.env`, beside this file, switches them all on."""
