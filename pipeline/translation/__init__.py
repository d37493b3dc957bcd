"""Search, the engines that run a model, and the Translator that users hold."""
