"""`python -m feedback.client.spool`: make and print the folder of the URL and key that are set."""

import sys

from feedback.client.connection import Address
from feedback.client.errors import Misconfigured
from feedback.client.spool.folders import Spool

try:
    print(Spool(Address.resolve()).made_folder())  # noqa: T201
except (Misconfigured, OSError) as error:
    sys.exit(str(error))
