"""One thin file a DVC stage: it takes its inputs, calls the library and writes its outputs."""
