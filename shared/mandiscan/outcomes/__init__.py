"""What follows a result: referrals, DXA results, the patient over time, and the clinic's own figures."""
