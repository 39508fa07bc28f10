"""The Streamlit app, the command line and the Python API."""
