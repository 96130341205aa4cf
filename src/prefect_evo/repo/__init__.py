"""The user's repository: finding it, and running git in it."""
