"""Google Antigravity. Its SDK is a library, so yaoki brings the program that runs it."""
