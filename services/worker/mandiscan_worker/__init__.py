"""The Celery pools that analyse and render, and the sweeper that runs what is due."""
