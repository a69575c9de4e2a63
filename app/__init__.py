"""What people call: the command line and the page, thin over `app.workflows`."""
