"""What belongs to a clinic: keys, links, the audit trail, units and classifiers."""
