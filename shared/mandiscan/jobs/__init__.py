"""The service's state: records, leases and due times in Redis, files in storage, clinics and keys.

All of it is synchronous and safe to share between threads, so the API, the DICOM listener and the workers
run the same code.
"""
