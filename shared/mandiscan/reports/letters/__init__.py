"""Letters about a result: one for the patient's doctor, and a plain one for the patient."""
