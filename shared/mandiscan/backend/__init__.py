"""Redis and file storage.

All of it is synchronous and safe to share between threads, so the API, the DICOM listener and the workers
run the same code.
"""
