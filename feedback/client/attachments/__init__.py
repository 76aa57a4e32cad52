"""Files for a reviewer: from what an agent holds, within the limits, to what a desk keeps."""
