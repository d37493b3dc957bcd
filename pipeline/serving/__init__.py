"""An HTTP server for one model, with the API of LibreTranslate."""
