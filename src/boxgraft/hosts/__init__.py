"""Other people's detectors, which stay frozen and report their own classes beside the grafts."""
