"""Sign-in with OpenID Connect: the provider, and what its claims allow."""
