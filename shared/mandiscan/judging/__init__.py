"""From findings to a result. It needs no pixels, so the API and the migrations can load it."""
