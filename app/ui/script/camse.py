"""What Streamlit runs on every click. It is alone here because its folder goes on `sys.path`."""

from app.ui.site import main

main()
