"""What each command does. Each imports its own workflow, and pays for no other."""
