#!/usr/bin/env python
from feedback.site.cli import main

if __name__ == "__main__":
    main()
