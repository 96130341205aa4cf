"""Stand-ins for the providers' services. Each takes its vendor's real SDK, and really runs the commands.

One has `settings` for `pevo provider add`, `env` for the SDK, `alive()`, and `lose(sandbox)`.
"""

KEY = "e2b_" + "5ec2e7" * 6 + "0000"
