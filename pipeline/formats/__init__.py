"""One module a file format, which reads it as a corpus, translates it as a document, or both."""
