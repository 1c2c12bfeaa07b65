"""One Watch for each exchange, fed by the proxy or by a saved response, and the guard around it."""
