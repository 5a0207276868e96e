"""Reports for a health record: HL7 v2 and FHIR. They need no imaging library."""
