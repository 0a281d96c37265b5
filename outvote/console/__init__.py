"""The web console and its API. `state` follows the deployment, `api` answers from that, and `assets` is the page."""
