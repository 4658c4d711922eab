"""What a witness is made of. A witness is a script that proves a task solvable through the public actions."""
