"""Django admin as the auditor's view: what each part's `admin.py` is built on."""
