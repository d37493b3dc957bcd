"""Real clients against the server and the exports.

Each `with_*.py` runs in another Python, which has that client and no nmtflow. It reads a JSON
object from stdin, and prints one.
"""
