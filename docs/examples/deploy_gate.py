"""Any program can ask and wait, with no graph. This one exits 0 only if a person approved.

python deploy_gate.py v2.4.1 && ./deploy.sh
"""

import sys

from feedback.client import SyncFeedbackManager

version = sys.argv[1]
request = SyncFeedbackManager().ask(
    f"Deploy {version} to production", {"version": version}, priority="high", expires_in=3600
)
print(f"The request was {request.state}.")
sys.exit(0 if request else 1)
