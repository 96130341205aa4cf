"""Where code is edited and measured, away from the user's checkout."""
